"""Guesses whether a column is about people, so that its values stay out of rules and profiles."""

import re

import polars as pl

WORDS = frozenset(
    """name names firstname lastname fullname surname nickname username user login author owner
    email mail phone telephone tel mobile fax address addr street zip zipcode postcode postal
    birth birthday birthdate dob age gender sex race ethnicity religion nationality diagnosis
    salary ssn rrn nino passport licence license iban card ip password secret token
    latitude longitude lat lon lng person employee patient contact""".split()  # noqa: SIM905
)
FRAGMENTS = ("email", "phone", "birth", "이름", "성명", "전화", "주소", "주민", "생년", "성별",
             "名前", "氏名", "姓名", "電話", "电话", "住所", "地址")  # fmt: skip
VALUES = "|".join(
    [
        r"[^@\s]+@[^@\s]+\.\w+",  # A mail address.
        r"(\d{1,3}\.){3}\d{1,3}",  # An IP address.
        r"\+?\(?\d([ ().-]{0,2}\d){8,18}",  # A phone, card or national number.
        r"[A-Z]{2}\d\d( ?[A-Z\d]){11,30}",  # An IBAN.
    ]
)
FULL_NAME = r"^\p{Lu}\p{Ll}+,?( \p{Lu}[\p{L}.'-]*){1,3}$"
LOOKED_AT = 1000


def words_of(name: str) -> list[str]:
    """`orderID` and `Order_id` are both order and id."""
    return [word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+", name)]


def personal_name(name: str) -> bool:
    return not WORDS.isdisjoint(words_of(name)) or any(part in name.lower() for part in FRAGMENTS)


def personal_values(text: pl.Expr) -> pl.Expr:
    """Whether the first values look personal."""
    values = text.drop_nulls().head(LOOKED_AT)
    identifiers, names = (values.str.contains(p).sum() for p in (f"^({VALUES})$", FULL_NAME))
    return (identifiers > 0.05 * values.len()) | (names > 0.8 * values.len())
