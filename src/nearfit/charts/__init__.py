"""nearfit as a layer in the charts of plotnine and seaborn."""
