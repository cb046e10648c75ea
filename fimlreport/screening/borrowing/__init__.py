"""A screen's `fiml_auxiliary`: each feature also borrows from the whole of the other layers."""
