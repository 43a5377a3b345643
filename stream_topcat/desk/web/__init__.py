"""What the browser meets: access, pages, the calls of their scripts, and templates."""
