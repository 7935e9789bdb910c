"""The schemas of the least-squares family."""

from typing import Any

from nearfit.linear.basis import Basis
from nearfit.linear.model import ROBUST_KINDS, LinearModel
from nearfit.linear.terms import checked_degree
from nearfit.linear.trail import DescentModel, Trail
from nearfit.options import number, whole_number
from nearfit.storage.entries import (
    Entry,
    Schema,
    array,
    read_selection,
    real,
    typed,
    write_selection,
)


def _write_linear(model: LinearModel) -> Entry:
    return {
        "intercept": model.intercept,
        "ridge": model.ridge,
        "nodes": model.basis.nodes,
        "scales": model.basis.scales,
        "level": model.level,
        "coefficients": model.coefficients,
        "further_digits": model.correction,
        "covariance_root": model.root,
        "shrinkage": model.gain,
        "rank": model.rank,
        "estimability_probes": model.probes,
        "rows": model.count,
        "log_weights": model.log_weights,
        "residual_norm": model.residual_norm,
        "total_norm": model.total_norm,
        "sandwich_middles": model.robust_middles,
        "triangular_factor": model.upper,
        "own_constant": model.own_constant,
        "selection": write_selection(model.selection),
    }


def _read_linear(
    entry: Entry, terms: tuple[str, ...], model: type[LinearModel] = LinearModel, **more: Any
) -> LinearModel:
    nodes = array(entry, "nodes", len(terms), None)
    basis = Basis(nodes, array(entry, "scales", *nodes.shape), typed(entry, "intercept", bool))
    checked_degree(basis.degree, basis.columns, basis.intercept)
    size, count = basis.size, whole_number("rows", entry["rows"], low=1)
    root = array(entry, "covariance_root", size, None)
    rank, width = whole_number("rank", entry["rank"], high=min(size, count)), root.shape[1]
    kinds = len(ROBUST_KINDS)
    return model(
        columns=terms,
        basis=basis,
        level=real(entry, "level"),
        coefficients=array(entry, "coefficients", size),
        correction=array(entry, "further_digits", size),
        root=root,
        gain=array(entry, "shrinkage", rank, width, optional=True),
        rank=rank,
        probes=array(entry, "estimability_probes", 2, size, None, optional=True),
        ridge=number("ridge", entry["ridge"], zero=True),
        count=count,
        log_weights=real(entry, "log_weights"),
        residual_norm=real(entry, "residual_norm"),
        total_norm=real(entry, "total_norm"),
        rows=None,
        selection=read_selection(entry["selection"]),
        robust_middles=array(entry, "sandwich_middles", kinds, width, width, optional=True),
        upper=array(entry, "triangular_factor", None, size + 1, optional=True),
        own_constant="own_constant" in entry and typed(entry, "own_constant", bool),
        **more,
    )


def _write_descent(model: DescentModel) -> Entry:
    return _write_linear(model) | {
        "method": model.method,
        "learning_rate": model.learning_rate,
        "history": model.history,
        "converged": model.converged,
        "trail": model.trail and model.trail._asdict(),
    }


def _read_descent(entry: Entry, terms: tuple[str, ...]) -> LinearModel:
    size, trail = len(entry["coefficients"]), entry.get("trail")
    if trail is not None:
        start, bottom = array(trail, "start", size), array(trail, "bottom", size)
        trail = Trail(start, array(trail, "path", None, size), bottom, real(trail, "least_cost"))
    return _read_linear(
        entry,
        terms,
        DescentModel,
        method=typed(entry, "method", str),
        learning_rate=real(entry, "learning_rate"),
        history=array(entry, "history", None),
        converged=typed(entry, "converged", bool),
        trail=trail,
    )


SCHEMAS = (
    Schema("descent", DescentModel, ("descent",), _write_descent, _read_descent),
    Schema("linear", LinearModel, ("linear", "polynomial"), _write_linear, _read_linear),
)
