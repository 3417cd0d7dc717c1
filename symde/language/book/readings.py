"""The ways to read a text. The first that makes a problem is meant, so plain text stays plain."""

from collections.abc import Collection, Iterator, Sequence
from functools import cached_property

from symde.errors import ProblemError
from symde.language.book.bare import with_brackets
from symde.language.book.bars import MISPLACED, bars_in, without_bars
from symde.language.book.displays import BAR_RULES, WORD_RULES, without_environments
from symde.language.book.families import sentences_of, with_families
from symde.language.book.forms import in_plain_forms, without_differentials
from symde.language.book.letters import partings
from symde.language.book.qualifiers import shared_bounds, without_qualifiers
from symde.language.book.sentences import own_words, parted, with_conditionals
from symde.language.book.vocabulary import Vocabulary, outline
from symde.language.functions import FUNCTIONS
from symde.language.pasted.characters import SIGN_RULES
from symde.language.pasted.normalise import is_typeset, spelt, uncommented, with_operators
from symde.language.source import Source
from symde.language.syntax import check_length, only_expression, parse_plain, read_statements
from symde.language.tree import Node, names_in


def readings(text: str, given: Collection[str]) -> Iterator[Sequence[Node]]:
    """The plain reading, that of a book, and that with letters parted, as far as they differ."""
    check_length(text)
    plain: Sequence[Node] | None
    try:
        plain = read_statements(text)
    except ProblemError:
        plain = None
    else:
        yield plain
    source = _spelt(text)
    own = {*given, *own_words(source)}
    source = _finished(parted(source, own), own, text)
    nodes = parse_plain(source)
    edits = partings(nodes, Vocabulary.of(nodes, given))
    try:
        book = _plain_trees(nodes, own, given)
    except ProblemError:
        if not edits:
            raise
    else:
        if plain is None or [*map(outline, plain)] != [*map(outline, book)]:
            yield book
    if edits:
        yield _plain_trees(parse_plain(source.edited(edits)), own, given)


def _spelt(text: str) -> Source:
    source = uncommented(text)
    if not is_typeset(text):
        return source.rewrite(BAR_RULES)
    source = without_environments(source.rewrite(SIGN_RULES + WORD_RULES))
    return spelt(source.rewrite(BAR_RULES))


def _finished(source: Source, own: Collection[str], text: str) -> Source:
    return with_operators(with_brackets(source, own), is_typeset(text))


def _plain_trees(nodes: Sequence[Node], own: Collection[str], given: Collection[str]) -> list[Node]:
    sentences = [with_families(shared_bounds(each)) for each in sentences_of(nodes)]
    vocabulary = Vocabulary.of([node for each in sentences for node in each], given)
    sentences = [
        [
            without_differentials(in_plain_forms(part, own, vocabulary), vocabulary)
            for node in sentence
            for part in without_bars(node, vocabulary)
        ]
        for sentence in sentences
    ]
    return without_qualifiers(sentences, vocabulary)


class Expressions:
    """Reads one more expression, in which the names of a problem's statements keep their sense."""

    def __init__(self, text: str, nodes: Sequence[Node], given: Collection[str]) -> None:
        self.text, self.nodes, self.given = text, nodes, given

    @cached_property
    def own(self) -> set[str]:
        mentioned = {*names_in(self.nodes)} - FUNCTIONS.keys() - {"I"}
        return {*self.given, *own_words(self.text), *mentioned}

    @cached_property
    def vocabulary(self) -> Vocabulary:
        return Vocabulary.of(self.nodes, {*self.given, *(n for n in self.own if len(n) > 1)})

    def __call__(self, text: str) -> Node:
        check_length(text)
        source = _finished(with_conditionals(_spelt(text), self.own), self.own, text)
        nodes = parse_plain(source)
        if edits := partings(nodes, self.vocabulary):
            nodes = parse_plain(source.edited(edits))
        node = only_expression(nodes, text)
        for bar in bars_in(node):
            raise ProblemError(MISPLACED, bar.span)
        return in_plain_forms(node, self.own, self.vocabulary)
