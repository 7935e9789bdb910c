"""Additive models by penalised splines: mgcv in R, and gamrs."""

import numpy as np

from benchmarks.harness import timed
from benchmarks.peers import r

_MGCV = "suppressMessages(library(mgcv))"


def _formula(columns, k):
    return "y ~ " + " + ".join(f"s(X{j + 1}, bs='cr', k={k})" for j in range(columns))


def mgcv(tables, family):
    """For each x and y, the REML fit: (rows, 1 + columns) values and errors, the link's first."""
    x, y = np.concatenate([x for x, _ in tables]), np.concatenate([y for _, y in tables])
    rows, columns = tables[0][0].shape
    # On thousands of rows, bam's fast REML gives gam's fit in a fraction of the time.
    fitter, k, method = ("gam", 10, "REML") if rows < 1000 else ("bam", 15, "fREML")
    code = f"""sapply(seq_len({len(tables)}), function(j) {{
        some <- (j - 1) * {rows} + seq_len({rows})
        rows <- data.frame(x[some, ], y=y[some])
        fit <- {fitter}({_formula(columns, k)}, {family}(), rows, method="{method}")
        whole <- predict(fit, se.fit=TRUE)
        parts <- predict(fit, type="terms", se.fit=TRUE)
        c(whole$fit, parts$fit, whole$se.fit, parts$se.fit)
    }})"""
    found = r.run(code, setup=_MGCV, x=x, y=y).result
    return found.reshape(len(tables), 2, 1 + columns, rows).swapaxes(2, 3)


def bam(x, y, n_jobs):
    """With mgcv's default of ten basis functions a term."""
    model = f"{_formula(x.shape[1], 10)}, data=rows, discrete=TRUE, nthreads={n_jobs}"
    return r.run(f"rows <- data.frame(x, y=y); fitted(bam({model}))", 2, _MGCV, x=x, y=y)


def gamrs(x, y):
    """By fast REML, the quicker of its two methods."""
    from gamrs import Gam

    return timed(lambda: Gam(method="fREML").fit(x, y).predict(x), 0.5)


def gamrs_predictions(train, test, y, columns, labels, family):
    """A spline for each numeric column, a slope for each flag, and random effects for labels."""
    from gamrs import CrTerm, Gam, ParametricTerm, ReTerm

    def coded(frame):
        codes = {name: np.unique(train[name]).searchsorted(frame[name]) for name in labels}
        return frame[columns].assign(**codes).to_numpy(float)

    def term(place, name):
        distinct = train[name].nunique()
        if name in labels:
            return ReTerm(place)
        most = max(3, min(10, distinct - 1, len(train) // len(columns)))
        return ParametricTerm(place) if distinct < 4 else CrTerm(place, k=most)

    model = Gam(family=family, terms=[term(*pair) for pair in enumerate(columns)])
    return model.fit(coded(train), train[y].to_numpy()).predict(coded(test), scale="response")
