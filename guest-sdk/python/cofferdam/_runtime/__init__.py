"""The operations of the ABI.

A `Component` holds exports. A `Definition` is what can be known of a function from its code. With a pipeline's config
it becomes a `Binding`, and a runner of its kind then serves the calls on rows.
"""
