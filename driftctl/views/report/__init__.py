"""Results as HTML. Each template is one part of the page, and can be rendered by itself."""
