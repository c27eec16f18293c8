# SuSiE at its defaults, after three components are regressed out, for study.py.
# A locus is the most probable marker of a credible set, scored by that effect's log Bayes factor.
traits <- as.matrix(read.table("traits"))
fixed <- qr(cbind(1, as.matrix(read.table("components"))))
x <- qr.resid(fixed, matrix(readBin("markers", "double", file.size("markers") / 8), nrow(traits)))
found <- file("found", "w")
for (trait in seq_len(ncol(traits))) {
  fit <- susieR::susie(x, qr.resid(fixed, traits[, trait]))
  for (effect in fit$sets$cs_index) {
    cat(trait - 1, which.max(fit$alpha[effect, ]) - 1L, fit$lbf[effect], "1\n", file = found)
  }
}
close(found)
