# Usage: Rscript glmnet.R FOLDER FAMILY L1_RATIO
suppressPackageStartupMessages(library(glmnet))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
family <- arguments[2]
ratio <- as.numeric(arguments[3])

doubles <- function(name) readBin(name, "double", file.size(name) / 8)

y <- doubles("y")
folds <- doubles("folds") + 1
dense <- file.exists("x")
x <- if (dense) {
  matrix(doubles("x"), nrow = length(y))
} else {
  sparseMatrix(i = doubles("rows") + 1, p = doubles("starts"), x = 1)
}

lambdas <- doubles("lambdas")

cross_validate <- function(...) {
  cv.glmnet(x, y, family = family, alpha = ratio, lambda = lambdas, foldid = folds,
            standardize = dense, ...)
}
curve_of <- function(fit) fit$cvm
options <- list()
if (family == "cox") {
  y <- survival::Surv(abs(y), y > 0)
  # Its quicker way to score folds. Our curve pools their predictions, each centred on its
  # training rows, and x is centred on all rows.
  options <- list(cox.ties = "efron", grouped = FALSE, keep = TRUE)
  curve_of <- function(fit) {
    shifts <- rowsum(fit$fit.preval, folds) / (nrow(x) - tabulate(folds))
    pooled <- fit$fit.preval + shifts[folds, ]
    apply(pooled, 2, coxnet.deviance, y = y, std.weights = FALSE, cox.ties = "efron") / nrow(x)
  }
}

cat("ready\n")
flush(stdout())
times <- c()
while (length(times) < 5 && sum(times) < 1) {
  start <- Sys.time()
  fit <- do.call(cross_validate, options)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  writeBin(as.double(c(min(times), curve_of(fit)[seq_along(lambdas)])), "partial")
  file.rename("partial", "result")
}
