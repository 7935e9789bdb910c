# Writes glm.csv, with base R alone: cd tests/r && Rscript glm.R
set.seed(1972)
n <- 300
rows <- data.frame(a = round(runif(n, -2, 2), 3), b = round(rnorm(n), 3), trials = sample(20, n, TRUE))
eta <- 0.3 + rows$a - 0.5 * rows$b
rows$event <- rbinom(n, 1, plogis(eta))
rows$successes <- rbinom(n, rows$trials, plogis(eta))
rows$count <- rnbinom(n, mu = rows$trials * exp(eta), size = 10)
fits <- with(rows, list(
  event = glm(event ~ a + b, binomial),
  share = glm(successes / trials ~ a + I(a^2), binomial, weights = trials),
  count = glm(count ~ a + b + offset(log(trials)), quasipoisson)
))
for (name in names(fits)) {
  found <- predict(fits[[name]], type = "response", se.fit = TRUE)
  rows[paste0(name, c("_fit", "_se"))] <- signif(cbind(found$fit, found$se.fit), 8)
}
write.csv(rows, "glm.csv", row.names = FALSE, quote = FALSE)
