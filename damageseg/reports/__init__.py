"""What people read: overlays, tables, plots and pages. No torch."""
