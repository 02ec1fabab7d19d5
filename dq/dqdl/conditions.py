"""A condition's tree to typed operands."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace
from fractions import Fraction

from lark import Token, Tree

from dq.core.errors import did_you_mean
from dq.dqdl.literals import NUMERAL, date_or_time, unquote, unquote_listed
from dq.dqdl.ruleset import (
    EMPTY,
    NULL,
    WHITESPACES_ONLY,
    Arithmetic,
    Call,
    Condition,
    Keyword,
    Kind,
    Now,
    Number,
    Operand,
    Text,
)
from dq.dqdl.syntax import Node, RulesFile, leaves
from dq.dqdl.tokens import BYTES, SECONDS

KEYWORDS = {
    spelling: keyword
    for keyword in (NULL, EMPTY, WHITESPACES_ONLY)
    for spelling in (keyword.text, keyword.text.lower())
}
EXAMPLES = {
    Kind.NUMBER: "> 0.5",
    Kind.STRING: 'in ["a", "b"]',
    Kind.DATE: '>= "2027-01-31"',
    Kind.DURATION: "<= 24 hours",
    Kind.SIZE: "> 2 MB",
}
OPERATOR_TOKENS = ("NOT", "EQUALS", "COMPARISON", "BETWEEN", "IN", "MATCHES")
BRACKETS = ("LPAREN", "RPAREN", "LBRACKET", "RBRACKET")

# Quoted, as written: how a string is unescaped depends on where it is used.
Constants = Mapping[str, str | tuple[str, ...]]


def contents(tree: Tree) -> list[Node]:
    return [child for child in tree.children if getattr(child, "type", "") not in BRACKETS]


@dataclass
class ConditionReader:
    document: RulesFile
    constants: Constants

    def condition(self, tree: Tree, kinds: Collection[Kind], subject: str) -> Condition:
        """`subject` names what takes the condition, which must be of one of `kinds`."""
        words = leaves(tree, *OPERATOR_TOKENS)
        operator = " ".join("".join(word.split()) for word in words)
        nodes = tree.children[len(words) :]
        listed = words[-1].type == "IN"
        operands = self._listed(nodes[0]) if listed else map(self._operand, nodes)
        condition = Condition(operator, tuple(operands), span=self.document.span(tree))
        if not condition.operands:
            raise self.document.mistake(tree, "a list cannot be empty")
        for kind in kinds:
            if all(_suits(operand, kind, condition.test) for operand in condition.operands):
                return replace(condition, kind=kind)
        if Kind.NUMBER in kinds and (numbers := _quoted_numbers(condition)):
            return numbers
        examples = " or ".join(EXAMPLES[kind] for kind in kinds)
        raise self.document.mistake(
            tree,
            f"{subject} takes a {' or '.join(kinds)} condition, with operands of one kind",
            f"such as {examples}",
        )

    def constant(self, variable: Token) -> str | tuple[str, ...]:
        if variable[1:] not in self.constants:
            hint = did_you_mean(variable, [f"${name}" for name in self.constants]).replace('"', "")
            message = f"the constant {variable} is not defined"
            raise self.document.mistake(variable, message, hint or "define it before Rules")
        return self.constants[variable[1:]]

    def string_constant(self, variable: Token) -> str:
        if not isinstance(quoted := self.constant(variable), str):
            raise self.document.mistake(
                variable, f"{variable} is a list", "a string is needed here"
            )
        return quoted

    def _listed(self, node: Node) -> Iterator[Operand]:
        for item in contents(node) if isinstance(node, Tree) else [node]:
            if isinstance(item, Token) and item.type in ("STRING", "VARIABLE"):
                value = self.constant(item) if item.type == "VARIABLE" else str(item)
                for quoted in [value] if isinstance(value, str) else value:
                    yield Text(quoted, unquote_listed(quoted))
            else:
                yield self._operand(item)

    def _operand(self, node: Node) -> Operand:
        if isinstance(node, Token):
            return self._word(node)
        match node.data:
            case "number":
                return self._number(node)
            case "call":
                name, *arguments = contents(node)
                if name == "now" and not arguments:
                    return Now("now()")
                terms = tuple(map(self._term, arguments))
                return Call(f"{name}({','.join(term.text for term in terms)})", str(name), terms)
            case "parenthesised":
                inner = self._shifted_now(node.children[1]) or self._term(node.children[1])
                return replace(inner, text=f"({inner.text})")
            case "arithmetic":
                return self._arithmetic(node)
        raise self.document.mistake(node, "a list must follow in or not in")

    def _word(self, token: Token) -> Operand:
        if token.type != "WORD":
            quoted = self.string_constant(token) if token.type == "VARIABLE" else str(token)
            return Text(quoted, unquote(quoted))
        if token in KEYWORDS:
            return KEYWORDS[token]
        if token.upper() in KEYWORDS:
            hint = f"did you mean {token.upper()}?"
        elif token[0] in ".0123456789":
            hint = "numbers are written like 12, -3 or 0.5"
        else:
            hint = f'did you mean "{token}"?'
        raise self.document.mistake(token, f"unexpected {token[:40]}", hint)

    def _number(self, tree: Tree) -> Number:
        text = "".join(leaves(tree, "MINUS", "NUMBER"))
        if not NUMERAL.fullmatch(text):
            raise self.document.mistake(tree, "this number has too many digits")
        if not (units := leaves(tree, "UNIT")):
            return Number(text, Fraction(text))
        if not text.isdigit():
            raise self.document.mistake(tree, f"{units[0]} needs a whole number, 0 or more")
        kind = Kind.DURATION if units[0] in SECONDS else Kind.SIZE
        return Number(f"{text} {units[0]}", Fraction(text) * (SECONDS | BYTES)[units[0]], kind)

    def _term(self, node: Node) -> Operand:
        term = self._operand(node)
        if isinstance(term, Now):
            hint = "write (now() - 3 days), with the parentheses"
            raise self.document.mistake(node, "now() cannot be used like this", hint)
        if isinstance(term, Keyword) or not _suits(term, Kind.NUMBER, "="):
            raise self.document.mistake(node, "a number is needed here")
        return term

    def _shifted_now(self, node: Node) -> Now | None:
        match node:
            case Tree(
                data="arithmetic", children=[Tree(data="call") as call, "+" | "-" as sign, by]
            ):
                now, shift = self._operand(call), self._operand(by)
                if isinstance(now, Now) and isinstance(shift, Number) and shift.kind == "duration":
                    offset = shift.value if sign == "+" else -shift.value
                    return Now(f"now() {sign} {shift.text}", offset)
        return None

    def _arithmetic(self, tree: Tree) -> Arithmetic:
        terms = tuple(map(self._term, tree.children[::2]))
        operators = tuple(map(str, tree.children[1::2]))
        if set("*/") & set("".join(operators).lstrip("*/")):
            message = "arithmetic runs from left to right: a + 2 * b is (a + 2) * b"
            self.document.warn(tree, message, "add parentheses to say which you mean")
        steps = (f" {sign} {term.text}" for sign, term in zip(operators, terms[1:], strict=True))
        return Arithmetic(terms[0].text + "".join(steps), terms, operators)


def _suits(operand: Operand, kind: Kind, test: str) -> bool:
    if test == "matches":
        return kind == Kind.STRING
    if kind == Kind.STRING:
        return test == "in" and isinstance(operand, Text | Keyword)
    match operand:
        case Text():
            return kind == Kind.DATE and date_or_time(operand.value) is not None
        case Now():
            return kind == Kind.DATE
        case Keyword():
            return operand == NULL and kind in (Kind.NUMBER, Kind.DATE)
        case Number() if kind == Kind.SIZE and operand.text.isdigit():
            return True
        case Number():
            return operand.kind == kind
    return kind == Kind.NUMBER


def _quoted_numbers(condition: Condition) -> Condition | None:
    """AWS's guide writes `= "1.0"` for a number."""
    texts = [each for each in condition.operands if isinstance(each, Text)]
    if condition.test != "in" or len(texts) < len(condition.operands):
        return None
    if not all(NUMERAL.fullmatch(text.value) for text in texts):
        return None
    return replace(condition, operands=tuple(Number(t.text, Fraction(t.value)) for t in texts))
