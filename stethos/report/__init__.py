"""What people look at: the page of a screening, and the plots of an evaluation."""

MARK = b"Made by Stethos"  # near the start of each page and plot, so that only those are ever overwritten
