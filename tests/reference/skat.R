# Writes skat.tsv from rare_variants.tsv.gz. Run it in this folder.
library(SKAT)
data <- read.delim("rare_variants.tsv.gz")
rows <- list()
for (trait in c("noise", "burden", "mixed", "status")) {
  kind <- if (trait == "status") "D" else "C"
  model <- SKAT_Null_Model(data[[trait]] ~ data$age, out_type = kind, Adjustment = FALSE)
  for (gene in c("a", "b", "c")) for (shapes in list(c(1, 25), c(1, 1), c(0.5, 0.5))) {
    Z <- as.matrix(data[grep(paste0("^", gene, "[0-9]"), names(data))])
    p <- function(...) SKAT(Z, model, weights.beta = shapes, ...)$p.value
    rows[[length(rows) + 1]] <- data.frame(trait, gene, first = shapes[1], second = shapes[2],
      burden = p(r.corr = 1), skat = p(), skat_o = p(method = "SKATO"))
  }
}
write.table(do.call(rbind, rows), "skat.tsv", sep = "\t", quote = FALSE, row.names = FALSE)
print(packageVersion("SKAT"))
