# glmnet.R FOLDER N P ALPHA: prints the seconds that cv.glmnet takes, and writes its effects at ALPHA.
arguments <- commandArgs(trailingOnly = TRUE)
doubles <- function(name, size) readBin(file.path(arguments[1], name), "double", size)
n <- as.integer(arguments[2])
p <- as.integer(arguments[3])
x <- doubles("x", as.numeric(n) * p)
dim(x) <- c(n, p)
y <- doubles("y", n)
alphas <- doubles("alphas", 100)
seconds <- system.time(
  fit <- glmnet::cv.glmnet(x, y, lambda = alphas, nfolds = 5, standardize = FALSE)
)[["elapsed"]]
writeBin(as.vector(coef(fit, s = as.numeric(arguments[4])))[-1], file.path(arguments[1], "coef"))
cat(seconds)
