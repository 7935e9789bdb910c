"""Interactions in linear fits: a tuple among x's names is the product of its columns."""

from collections.abc import Container, Iterator, Sequence
from itertools import combinations
from typing import Any, NamedTuple, TypeAlias

from nearfit.errors import InputError
from nearfit.inputs.codings import Category, Coding

_MOST_NAMES = 5_000  # a longer list holds rows of values
_MOST_CROSSED = 8  # coding a term looks at every subset of its columns

Terms: TypeAlias = tuple[tuple[str, ...], ...]  # as given, each as its columns; () if all are plain
# Columns by position, each with whether its first level is left out.
Product: TypeAlias = tuple[tuple[int, bool], ...]


class Crossed(NamedTuple):
    """x's columns, each once, and the terms to make of them."""

    columns: Any
    terms: Terms


def crossed(x: Any, labels: Container[Any] | None) -> Crossed:
    """``labels`` are the data's own. A tuple among them names a single column."""
    if isinstance(x, Crossed):
        return x
    if not isinstance(x, list | tuple) or len(x) > _MOST_NAMES:
        return Crossed(x, ())
    nested = (list, tuple) if labels is None else (list,)
    if x and isinstance(x[0], str) and any(isinstance(term, nested) for term in x):
        raise InputError('An interaction is a tuple of names, such as ("a", "b"), and needs data=.')
    if labels is None:
        return Crossed(x, ())
    terms = [term if _is_interaction(term, labels) else (term,) for term in x]
    are_names = all(isinstance(name, str | int | tuple) for term in terms for name in term)
    if not are_names or not any(_is_interaction(term, labels) for term in x):
        return Crossed(x, ())
    if not any(name in labels for term in terms for name in term):  # rows of values
        return Crossed(x, ())
    columns = list(dict.fromkeys(name for term in terms for name in term))
    return Crossed(columns, checked_terms(terms))


def _is_interaction(term: Any, labels: Container[Any]) -> bool:
    are_names = isinstance(term, tuple) and all(isinstance(name, str | int) for name in term)
    return are_names and len(term) > 0 and term not in labels


def checked_terms(terms: Sequence[Sequence[Any]]) -> Terms:
    seen = set()
    for term in terms:
        if len(set(term)) < len(term):
            raise InputError(
                f"The interaction {tuple(term)} names a column twice. For powers, use polynomial."
            )
        if len(term) > _MOST_CROSSED:
            raise InputError(
                f"An interaction takes at most {_MOST_CROSSED} columns; got {len(term)}."
            )
        if frozenset(term) in seen:
            raise InputError(f"x gives the term {':'.join(map(str, term))} twice. Leave one out.")
        seen.add(frozenset(term))
    return tuple(tuple(map(str, term)) for term in terms)


def products_of(terms: Terms, codings: Sequence[Coding], intercept: bool) -> tuple[Product, ...]:
    """Code each term so that it adds just what the terms of fewer columns lack.

    So ``[a, f, (a, f)]`` compares slopes with the first level's, and ``[f, (a, f)]`` has a slope
    for every level.
    """
    places = {coding.name: place for place, coding in enumerate(codings)}
    spanned: set[frozenset[int]] = {frozenset()} if intercept else set()
    found: dict[tuple[str, ...], list[Product]] = {}
    for term in sorted(terms, key=len):
        columns = [places[name] for name in term]
        labels = [column for column in columns if isinstance(codings[column], Category)]
        numbers = frozenset(columns) - set(labels)
        lacking = [part for part in _subsets(labels) if numbers.union(part) not in spanned]
        spanned |= {numbers.union(part) for part in lacking}
        found[term] = [
            tuple((c, part.get(c, False)) for c in columns if c in numbers or c in part)
            for part in _merged([dict.fromkeys(part, True) for part in lacking])
        ]
    return tuple(product for term in terms for product in found[term])


def _subsets(columns: list[int]) -> Iterator[tuple[int, ...]]:
    for size in range(len(columns) + 1):
        yield from combinations(columns, size)


def _merged(parts: list[dict[int, bool]]) -> list[dict[int, bool]]:
    """A part, with the same part times a column's contrasts, is that part times all its levels."""
    for short, long in combinations(parts, 2):
        if len(long) == len(short) + 1 and short.items() <= long.items():
            (extra,) = long.keys() - short.keys()
            long[extra] = False
            return _merged([part for part in parts if part is not short])
    return parts
