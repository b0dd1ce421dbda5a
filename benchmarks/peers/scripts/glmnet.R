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

cat("ready\n")
flush(stdout())
times <- c()
while (length(times) < 5 && sum(times) < 1) {
  start <- Sys.time()
  fit <- cv.glmnet(x, y, family = family, alpha = ratio, lambda = lambdas, foldid = folds,
                   standardize = dense)
  times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
  writeBin(as.double(c(min(times), fit$cvm[seq_along(lambdas)])), "partial")
  file.rename("partial", "result")
}
