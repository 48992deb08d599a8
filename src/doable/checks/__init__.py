"""Is the graph right? Its implied independences and each mechanism, held against the data."""
