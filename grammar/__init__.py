"""The Lark grammar of the symde language."""
