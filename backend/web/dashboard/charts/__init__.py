"""Where each mark of a chart goes, in percent of the plot. The templates draw the SVG."""
