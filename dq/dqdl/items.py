"""One rule, analyzer or constraint, checked against its type's signature."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import cast

from lark import Token, Tree

from dq.core.errors import did_you_mean
from dq.dqdl.conditions import EXAMPLES, ConditionReader, contents
from dq.dqdl.diagnostics import Span
from dq.dqdl.labels import MAX_LABELS, read_labels
from dq.dqdl.literals import unquote
from dq.dqdl.ruleset import EXPECT, Condition, Kind, OnFail, Rule, Signature, TagValue
from dq.dqdl.syntax import Node, RulesFile, branches, leaves

ON_VIOLATION: dict[str, OnFail] = {"WARN": "warn", "DROP ROW": "quarantine", "FAIL UPDATE": "block"}
ALIASES = {"CustomSQL": "CustomSql"}


def constraint(name: str, sql: str, on_fail: OnFail = "warn") -> Rule:
    """The rule that `CONSTRAINT name EXPECT (sql)` stands for."""
    action = next(words for words, meaning in ON_VIOLATION.items() if meaning == on_fail)
    tail = "" if on_fail == "warn" else f" ON VIOLATION {action}"
    text = f"CONSTRAINT {name} EXPECT ({sql}){tail}"
    return Rule(EXPECT, text, (sql,), on_fail=on_fail, has_row_results=True, name=name)


@dataclass
class ItemReader:
    document: RulesFile
    signatures: Mapping[str, Signature]
    conditions: ConditionReader
    default_labels: Mapping[str, str]

    def rule(self, tree: Tree) -> Rule:
        rule = self._constraint(tree) if tree.data == "constraint" else self._expression(tree)
        labels = {**self.default_labels, **rule.labels}
        if len(labels) > MAX_LABELS:
            message = f"a rule has at most {MAX_LABELS} labels, DefaultLabels included"
            raise self.document.mistake(tree, message)
        if rule.type == EXPECT:
            labels.pop("on_fail", None)
        return replace(
            rule, labels=labels, on_fail=cast(OnFail, labels.get("on_fail", rule.on_fail))
        )

    def analyzer(self, tree: Tree) -> Rule:
        if tree.data != "simple":
            raise self.document.mistake(tree, "an analyzer is one type and its parameters")
        signature = self._signature(tree, as_analyzer=True)
        for clause in branches(tree, "condition", "where"):
            hint = "to judge the metric, move it to Rules"
            raise self.document.mistake(clause, f"an analyzer takes no {clause.data}", hint)
        return self._simple(tree, replace(signature, conditions=(), threshold=False))

    def _constraint(self, tree: Tree) -> Rule:
        head, sql = leaves(tree, "CONSTRAINT", "SQL")
        name = head.rstrip()[len("CONSTRAINT") : -len("EXPECT")].strip().strip('`"')
        on_fail: OnFail = "warn"
        for clause in leaves(tree, "ON_VIOLATION"):
            if (action := " ".join(clause.upper().split()[2:])) not in ON_VIOLATION:
                message = "ON VIOLATION is followed by WARN, DROP ROW or FAIL UPDATE"
                raise self.document.mistake(clause, message, did_you_mean(action, ON_VIOLATION))
            on_fail = ON_VIOLATION[action]
        if not (predicate := sql[1:-1].strip()):
            raise self.document.mistake(sql, "EXPECT needs a condition")
        if "on_fail" in (labels := self._labels(tree)):
            raise self.document.mistake(tree, "a constraint takes ON VIOLATION, not on_fail")
        rule, spans = constraint(name, predicate, on_fail), {predicate: self.document.span(sql)}
        return replace(rule, labels=labels, span=self.document.span(tree), spans=spans)

    def _expression(self, tree: Tree) -> Rule:
        if tree.data == "simple":
            return self._simple(tree, self._signature(tree, as_analyzer=False))
        if tree.data == "group":
            inner = self._expression(cast(Tree, tree.children[1]))
            return replace(inner, labels={**inner.labels, **self._labels(tree)})
        operands = tuple(self._expression(cast(Tree, child)) for child in tree.children)
        for child, operand in zip(tree.children, operands, strict=True):
            if operand.labels:
                hint = "label the whole: ((A) and (B)) labels=[..]"
                raise self.document.mistake(child, "an operand cannot have labels", hint)
        operator = "OR" if tree.data == "any_of" else "AND"
        text = f" {operator} ".join(f"({operand.text})" for operand in operands)
        return Rule(operator, text, operands=operands, span=self.document.span(tree))

    def _signature(self, tree: Tree, as_analyzer: bool) -> Signature:
        word = leaves(tree, "WORD")[0]
        if not (signature := self.signatures.get(ALIASES.get(word, word))):
            hint = did_you_mean(word[:40], self.signatures).replace('"', "")
            noun = "analyzer" if as_analyzer else "rule"
            raise self.document.mistake(word, f"unknown {noun} type {word[:40]}", hint)
        if not (signature.analyzer if as_analyzer else signature.rule):
            section = "Rules" if as_analyzer else "Analyzers"
            raise self.document.mistake(word, f"{word} belongs in {section}")
        return signature

    def _simple(self, tree: Tree, signature: Signature) -> Rule:
        written = self._parameters(tree, signature)
        spans = {value: span for value, _, span in written}
        words = [signature.name, *(text for _, text, _ in written)]
        if condition := self._condition(tree, signature):
            words.append(condition.text)
        where = None
        for clause in branches(tree, "where"):
            where = self._where(clause, signature)
            spans[where] = self.document.span(clause.children[1])
            words.append(f"where {clause.children[1]}")
        threshold, tags, tag_words = self._tags(tree, signature)
        return Rule(
            signature.name,
            " ".join(words + tag_words),
            tuple(value for value, _, _ in written),
            condition,
            where,
            threshold,
            tags,
            labels=self._labels(tree),
            has_row_results=signature.rows and not (signature.optional_condition and condition),
            span=self.document.span(tree),
            spans=spans,
        )

    def _parameters(self, tree: Tree, signature: Signature) -> list[tuple[str, str, Span]]:
        """Each parameter's value, normalised text and place."""
        tokens = [cast(Token, each.children[-1]) for each in branches(tree, "parameter")]
        too_many = signature.most is not None and len(tokens) > signature.most
        for token in tokens:
            # Among any number of columns, a rule that lost its comma would pass for two more.
            if token.type == "WORD" and token in self.signatures and token is not tokens[0]:
                hint = "separate rules with a comma, or write (A) and (B)"
                raise self.document.mistake(token, f"{token} starts another rule", hint)
        if too_many or len(tokens) < signature.fewest:
            culprit = tokens[signature.most or 0] if too_many else tree.children[0]
            message = f"too {'many' if too_many else 'few'} parameters for {signature.name}"
            raise self.document.mistake(culprit, message, f"write {signature.usage}")
        texts = [self.conditions.string_constant(t) if t.type == "VARIABLE" else t for t in tokens]
        return [
            (_value(text), str(text), self.document.span(token))
            for token, text in zip(tokens, texts, strict=True)
        ]

    def _condition(self, tree: Tree, signature: Signature) -> Condition | None:
        for clause in branches(tree, "condition"):
            if not signature.conditions:
                raise self.document.mistake(clause, f"{signature.name} takes no condition")
            return self.conditions.condition(clause, signature.conditions, signature.name)
        if signature.conditions and not signature.optional_condition:
            hint = f"such as {EXAMPLES[signature.conditions[0]]}"
            raise self.document.mistake(tree, f"{signature.name} needs a condition", hint)
        return None

    def _where(self, clause: Tree, signature: Signature) -> str:
        if not signature.where:
            raise self.document.mistake(clause, f"{signature.name} takes no where clause")
        if not (sql := unquote(str(clause.children[1]))).strip():
            raise self.document.mistake(clause, "a where clause cannot be empty")
        return sql

    def _tags(
        self, tree: Tree, signature: Signature
    ) -> tuple[Condition | None, dict[str, TagValue], list[str]]:
        threshold, tags, texts = None, {}, dict[str, str]()
        for tag in branches(tree, "tag"):
            name, clause = leaves(tag, "WORD")[0], branches(tag, "condition")[0]
            if name in texts:
                raise self.document.mistake(tag, f"{name} is given twice")
            if name != "threshold":
                tags[str(name)], texts[name] = self._tag(name, clause, signature)
            elif signature.threshold:
                threshold = self.conditions.condition(clause, [Kind.NUMBER], "a threshold")
                texts[name] = threshold.text
            else:
                raise self.document.mistake(tag, f"{signature.name} takes no threshold")
        return threshold, tags, [f"with {name} {text}" for name, text in texts.items()]

    def _tag(self, name: Token, clause: Tree, signature: Signature) -> tuple[TagValue, str]:
        hint = did_you_mean(name[:40], ["threshold", *signature.tags]).replace('"', "")
        if not leaves(clause, "EQUALS"):
            raise self.document.mistake(name, "a tag is written: with name = value", hint)
        if name not in signature.tags:
            self.document.warn(name, f"{signature.name} ignores the tag {name}", hint)
        value = clause.children[1]
        if isinstance(value, Tree) and value.data == "list":
            texts = [self._tag_text(item) for item in contents(value)]
            return tuple(map(_value, texts)), f"= [{','.join(texts)}]"
        return _value(text := self._tag_text(value)), f"= {text}"

    def _tag_text(self, node: Node) -> str:
        if isinstance(node, Token):
            return self.conditions.string_constant(node) if node.type == "VARIABLE" else str(node)
        if node.data != "number":
            raise self.document.mistake(node, "a tag's value is a string, a word or a number")
        return "".join(map(str, node.children))

    def _labels(self, tree: Tree) -> dict[str, str]:
        clauses = branches(tree, "labels")
        if len(clauses) > 1:
            raise self.document.mistake(clauses[1], "labels are given twice")
        return read_labels(self.document, clauses[0]) if clauses else {}


def _value(text: str) -> str:
    return unquote(text) if text.startswith('"') else str(text)
