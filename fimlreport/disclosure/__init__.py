"""What may be shared: results without anything that would show one participant."""
