"""Planning a sweep, and running its blocks on local devices or a Dask cluster."""
