# After Ctrl-C, the same command carries on.
rerun-incomplete: true
