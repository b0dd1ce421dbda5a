# Usage: Rscript glmnet.R glmnet|reference FOLDER FAMILY L1_RATIO
suppressPackageStartupMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[2])
family <- arguments[3]
ratio <- as.numeric(arguments[4])

doubles <- function(name) readBin(name, "double", file.size(name) / 8)
publish <- function(numbers) {
  writeBin(as.double(numbers), "partial")
  file.rename("partial", "result")
}

y <- doubles("y")
folds <- doubles("folds") + 1
dense <- file.exists("x")
x <- if (dense) {
  matrix(doubles("x"), nrow = length(y))
} else {
  sparseMatrix(i = doubles("rows") + 1, p = doubles("starts"), x = 1)
}

time_cross_validation <- function() {
  lambdas <- doubles("lambdas")
  cat("ready\n")
  flush(stdout())
  times <- c()
  while (length(times) < 5 && sum(times) < 1) {
    start <- Sys.time()
    fit <- cv.glmnet(x, y, family = family, alpha = ratio, lambda = lambdas, foldid = folds,
                     standardize = dense)
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
    publish(c(min(times), fit$cvm[seq_along(lambdas)]))
  }
}

# cv.glmnet clips probabilities, so the reference works from the linear predictor.
total_deviance <- function(y, eta) {
  switch(family,
    gaussian = colSums((y - eta)^2),
    binomial = -2 * colSums(plogis((2 * y - 1) * eta, log.p = TRUE)),
    poisson = 2 * colSums(y * log(pmax(y, 1e-300)) - y * eta - y + exp(eta)),
    multinomial = apply(eta, 3, function(scores) {
      2 * sum(log(rowSums(exp(scores))) - scores[cbind(seq_along(y), y + 1)])
    })
  )
}

reference_fold <- function(fold) {
  lambdas <- doubles("reference_lambdas")
  trained <- folds != fold
  # glmnet divides a gaussian ridge term by sd(y); this undoes that.
  spread <- if (family == "gaussian") sqrt(mean((y[trained] - mean(y[trained]))^2)) else 1
  total <- ratio + (1 - ratio) * spread
  fit <- glmnet(x[trained, ], y[trained], family = family, alpha = ratio / total,
                lambda = lambdas * total, standardize = dense, thresh = 1e-14, maxit = 1e7,
                type.gaussian = if (nrow(x) > ncol(x)) "covariance" else "naive")
  total_deviance(y[!trained], predict(fit, x[!trained, ]))[seq_along(lambdas)]
}

if (arguments[1] == "reference") {
  invisible(publish(rowSums(sapply(unique(folds), reference_fold))))
} else {
  time_cross_validation()
}
