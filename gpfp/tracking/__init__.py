"""Following a walker: motion, the filter and the smoother."""
