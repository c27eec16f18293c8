# bglr.R FOLDER N: prints the seconds that BGLR's BayesB takes at its default of 1,500 iterations.
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[1])
n <- as.integer(arguments[2])
x <- matrix(readBin("x", "double", file.size("x") / 8), n)
y <- readBin("y", "double", n)
cat(system.time(BGLR::BGLR(y, ETA = list(list(X = x, model = "BayesB")), verbose = FALSE))[["elapsed"]])
