"""Tokens to a tree, carrying on after a mistake so that all are reported at once."""

import functools
import os
from contextlib import suppress
from dataclasses import dataclass, field

from lark import Lark, Token, Tree, UnexpectedToken
from lark.lexer import Lexer
from lark.parsers.lalr_interactive_parser import InteractiveParser

from dq.dqdl.diagnostics import Diagnostic, RulesetError, Span, mistake
from dq.dqdl.hints import explain
from dq.dqdl.tokens import tokenize

MAX_CHARACTERS = 2_000_000
MAX_NESTING = 32
MAX_MISTAKES = 200

Node = Tree | Token


@dataclass
class RulesFile:
    """A rules file, and what has been found wrong with it so far."""

    text: str
    source: str
    mistakes: list[Diagnostic] = field(default_factory=list)
    warnings: list[Diagnostic] = field(default_factory=list)

    def span(self, node: Node) -> Span:
        first = last = node
        while isinstance(first, Tree):
            first = first.children[0]
        while isinstance(last, Tree):
            last = last.children[-1]
        return Span(self.source, self.text, first.start_pos or 0, last.end_pos or 0)

    def at(self, position: int) -> Span:
        return Span(self.source, self.text, position, position + 1)

    def mistake(self, node: Node, message: str, hint: str = "") -> RulesetError:
        return mistake(self.span(node), message, hint)

    def warn(self, node: Node, message: str, hint: str = "") -> None:
        if len(self.warnings) < MAX_MISTAKES:
            self.warnings.append(self.span(node).warning(message, hint))

    def record(self, error: RulesetError) -> None:
        self.mistakes += error.mistakes
        if len(self.mistakes) >= MAX_MISTAKES:
            raise RulesetError(self.mistakes)


def branches(tree: Tree, *names: str) -> list[Tree]:
    return [child for child in tree.children if isinstance(child, Tree) and child.data in names]


def leaves(tree: Tree, *types: str) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token) and child.type in types]


class _FedByHand(Lexer):
    def __init__(self, configuration: object) -> None:
        pass

    def lex(self, *_: object) -> None:  # type: ignore[override]
        pass


@functools.cache
def _grammar() -> Lark:
    return Lark.open(
        "grammar.lark", rel_to=__file__, parser="lalr", lexer=_FedByHand, cache=_cache() or False
    )


def _cache() -> str | None:
    """It saves each process 40 ms. It is a pickle, so not in /tmp, which is Lark's own choice."""
    folder = os.path.join(os.getenv("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"), "dq")
    with suppress(OSError):
        if os.path.isabs(folder):
            os.makedirs(folder, mode=0o700, exist_ok=True)
            if os.name == "nt" or os.stat(folder).st_uid == os.getuid():
                return os.path.join(folder, "grammar")
    return None


def read_tree(document: RulesFile) -> Tree:
    """Items with a mistake are recorded and left out. A mistake elsewhere ends the reading."""
    tokens = _without_trailing_text(document, _checked_tokens(document))
    parser = _grammar().parse_interactive()
    index = 0
    while True:
        try:
            tree = parser.feed_token(tokens[index])
        except UnexpectedToken as error:
            culprit, message, hint = explain(tokens, index, error.expected)
            document.record(document.mistake(culprit, message, hint))
            index = _next_item(tokens, index)
            if tokens[index].type == "$END" or not _abandon_item(parser):
                raise RulesetError(document.mistakes) from None
        else:
            if tokens[index].type == "$END":
                return tree
            index += 1


def _checked_tokens(document: RulesFile) -> list[Token]:
    if len(document.text) > MAX_CHARACTERS:
        raise mistake(document.at(0), f"a ruleset holds at most {MAX_CHARACTERS:,} characters")
    try:
        document.text.encode()
    except UnicodeEncodeError as error:
        raise mistake(document.at(error.start), "this is not a Unicode character") from None
    tokens, depth = tokenize(document.text), 0
    for token in tokens:
        depth = max(0, depth + (token.type == "LPAREN") - (token.type == "RPAREN"))
        if depth > MAX_NESTING:
            raise document.mistake(token, f"parentheses nest more than {MAX_NESTING} deep")
    return tokens


def _without_trailing_text(document: RulesFile, tokens: list[Token]) -> list[Token]:
    """Glue ignores whatever follows the last section. So do we, but not silently."""
    seen, depth = set(), 0
    for index, token in enumerate(tokens[:-1]):
        if depth == 0 and token.type in ("RULES", "ANALYZERS"):
            seen.add(token.type)
        depth += (token.type == "LBRACKET") - (token.type == "RBRACKET")
        after = tokens[index + 1]
        if seen and depth == 0 and token.type == "RBRACKET" and _is_trailing(after, seen):
            # Rules may follow a bracket that closed the list too early, and must not be lost.
            closed_early = after.type == "_COMMA" and _starts_rule(tokens, index + 2)
            if closed_early or any(later.type == "CONSTRAINT" for later in tokens[index:]):
                break
            document.warn(
                after, "everything from here on is ignored", "it follows the last section"
            )
            return [*tokens[: index + 1], tokens[-1]]
    return tokens


def _is_trailing(token: Token, sections: set[str]) -> bool:
    if token.type in ("RULES", "ANALYZERS"):
        return token.type in sections
    return token.type != "$END" and not token.upper().startswith("CONSTRAINT")


def _next_item(tokens: list[Token], start: int) -> int:
    """The comma or bracket that ends the broken item. Its own brackets may not balance."""
    for index in range(start, len(tokens) - 1):
        token, after = tokens[index], tokens[index + 1]
        if token.type == "_COMMA" and _starts_rule(tokens, index + 1):
            return index
        if token.type == "RBRACKET" and after.type in ("$END", "ANALYZERS", "CONSTRAINT"):
            return index
    return len(tokens) - 1


def _starts_rule(tokens: list[Token], index: int) -> bool:
    while tokens[index].type == "LPAREN":
        index += 1
    word = tokens[index]
    mixed_case = word.type == "WORD" and not (word.isupper() or word.islower())
    return mixed_case or word.type == "CONSTRAINT"


def _abandon_item(parser: InteractiveParser) -> bool:
    state = parser.parser_state
    while "BROKEN" not in parser.choices():
        if not state.value_stack:
            return False
        state.state_stack.pop()
        state.value_stack.pop()
    parser.feed_token(Token("BROKEN", ""))
    return True
