# Writes data.csv and results.json, with base R alone: cd tests/r && Rscript write.R
set.seed(1979)
n <- 60
rows <- data.frame(a = round(runif(n, 0, 10), 3), b = round(rlnorm(n), 3), tied = sample(15, n, TRUE))
rows$w <- round(runif(n, 0.5, 3), 2)
rows$y <- round(sin(rows$a) + log(rows$b) + rows$tied / 5 + 0.3 * rt(n, 2), 4)
write.csv(rows, "data.csv", row.names = FALSE, quote = FALSE)

json <- function(value) {
  if (is.list(value)) {
    return(paste0("{", paste0('"', names(value), '": ', sapply(value, json), collapse = ", "), "}"))
  }
  items <- if (is.character(value)) paste0('"', value, '"') else sprintf("%.14g", value)
  if (length(items) == 1) items else paste0("[", paste(items, collapse = ", "), "]")
}
case <- function(method, x, options, ...) {
  json(list(method = method, x = x, options = options, expected = list(...)))
}

lowess_case <- function(x, span, iterations, delta) {
  fit <- lowess(rows[[x]], rows$y, f = span, iter = iterations, delta = delta)
  options <- list(span = span, iterations = iterations, delta = delta)
  case("lowess", x, options, fitted = fit$y[rank(rows[[x]], ties.method = "first")])
}

loess_case <- function(x, span, degree, family, surface, weights = "none") {
  prior <- if (weights == "w") rows$w else rep(1, n)
  fit <- loess(reformulate(x, "y", env = environment()), rows, weights = prior, span = span,
               degree = degree, family = family, surface = surface, statistics = "exact")
  options <- list(span = span, degree = degree, family = family, surface = surface, weights = weights)
  if (family == "symmetric" || weights == "w") return(case("loess", x, options, fitted = fitted(fit)))
  case("loess", x, options, fitted = fitted(fit), sigma = fit$s, one_delta = fit$one.delta,
       two_delta = fit$two.delta, se = predict(fit, se = TRUE)$se.fit)
}

lm_case <- function(x, weights = "none") {
  prior <- if (weights == "w") rows$w else rep(1, n)
  fit <- lm(reformulate(x, "y", env = environment()), rows, weights = prior)
  case("least_squares", x, list(weights = weights), fitted = fitted(fit), sigma = sigma(fit),
       leverage = hatvalues(fit), se = predict(fit, se.fit = TRUE)$se.fit,
       upper = predict(fit, interval = "confidence")[, "upr"])
}

cases <- c(
  lowess_case("a", 0.6, 3, 0), lowess_case("a", 0.2, 0, 0), lowess_case("b", 0.3, 3, 0.2),
  lowess_case("tied", 0.4, 2, 0),
  loess_case("a", 0.75, 2, "gaussian", "interpolate"), loess_case("b", 0.5, 1, "gaussian", "direct"),
  loess_case("a", 0.4, 2, "symmetric", "interpolate"), loess_case("tied", 0.6, 1, "symmetric", "direct"),
  loess_case("a", 0.5, 2, "gaussian", "interpolate", "w"),
  loess_case(c("a", "b"), 0.75, 2, "gaussian", "direct"),
  loess_case(c("a", "b"), 0.6, 1, "symmetric", "interpolate"),
  lm_case("a"), lm_case(c("a", "b", "tied")), lm_case(c("a", "b"), "w")
)
writeLines(c("[", paste(cases, collapse = ",\n"), "]"), "results.json")

rows$f <- letters[rows$tied %% 3 + 1]
table_case <- function(terms) {
  fit <- lm(terms(reformulate(terms, "y"), keep.order = TRUE), rows, weights = w)
  found <- cbind(coef(summary(fit)), confint(fit, level = 0.9))
  colnames(found) <- c("estimate", "se", "t", "p", "lower", "upper")
  json(list(terms = terms, expected = as.list(data.frame(found))))
}
tables <- sapply(list(c("a", "b", "a:b"), c("a", "f", "a:f"), c("f", "b:f")), table_case)
writeLines(c("[", paste(tables, collapse = ",\n"), "]"), "tables.json")
