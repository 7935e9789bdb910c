"""Smooths of probabilities, counts and quantiles: mgcv, locfit and qgam in R, and gamrs."""

import numpy as np

from benchmarks.harness import Timed, timed
from benchmarks.peers import r


def mgcv_bands(x, y, family):
    """The REML fit and its 95% limits, for each column of x and y."""
    code = f"""sapply(seq_len(ncol(x)), function(j) {{
        rows <- data.frame(a=x[,j], b=y[,j])
        fit <- gam(b ~ s(a, k=30, xt=list(max.knots=300)), {family}(), rows, method="REML")
        p <- predict(fit, se.fit=TRUE)
        fit$family$linkinv(c(p$fit, p$fit - 1.96 * p$se.fit, p$fit + 1.96 * p$se.fit))
    }})"""
    found = r.run(code, setup="suppressMessages(library(mgcv))", x=x, y=y).result
    return found.reshape(-1, 3, len(x)).transpose(1, 2, 0)


def qgam(x, y, level):
    """The location-scale fit of a quantile, for each column of x and y."""
    code = f"""sapply(seq_len(ncol(x)), function(j) {{
        rows <- data.frame(a=x[,j], b=y[,j])
        capture.output(fit <- qgam(list(b ~ s(a, k=20), ~ s(a)), rows, qu={level!r}))
        as.matrix(predict(fit))[, 1]
    }})"""
    found = r.run(code, setup="suppressMessages(library(qgam))", x=x, y=y).result
    return found.reshape(-1, len(x)).T


def bam(x, y, family):
    code = f"fitted(bam(y ~ s(x, k=20, bs='cr'), family={family}, discrete=TRUE))"
    return r.run(code, setup="suppressMessages(library(mgcv))", x=x, y=y)


def locfit(x, y, family):
    """With its default window: it chooses none."""
    code = f"predict(locfit.raw(x, y, family='{family}'), x)"
    return Timed(r.run(code, setup="suppressMessages(library(locfit))", x=x, y=y).seconds)


def gamrs(x, y, family):
    """The quicker of its REML and fREML fits."""
    from gamrs import Gam

    def fitted(**options):
        model = Gam(family=family, k_default=20, **options).fit(x[:, None], y)
        return np.asarray(model.predict(x[:, None], scale="response"))

    ways = [{"method": "fREML"}] + [{}] * (len(y) <= 100_000)
    return min((timed(lambda way=way: fitted(**way)) for way in ways), key=lambda t: t.seconds)


def gamrs_quantile(x, y, level):
    from gamrs import fit_quantile

    return timed(lambda: fit_quantile(x[:, None], y, level, k=20).predict(x[:, None]), 0)
