# skat.R FOLDER N WIDTH WINDOWS: prints the seconds that SKAT takes over the windows, its null model apart.
arguments <- commandArgs(trailingOnly = TRUE)
sizes <- as.integer(arguments[2:4])
x <- array(readBin(file.path(arguments[1], "x"), "double", prod(sizes)), sizes)
y <- readBin(file.path(arguments[1], "y"), "double", sizes[1])
null <- SKAT::SKAT_Null_Model(y ~ 1, out_type = "C")
test <- function(window) suppressWarnings(SKAT::SKAT(x[, , window], null, kernel = "linear"))$p.value
invisible(test(1))
cat(system.time(sapply(seq_len(sizes[3]), test))[["elapsed"]])
