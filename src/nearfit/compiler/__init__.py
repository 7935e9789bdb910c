"""Compiler plumbing: how code is compiled and cached, vectors, and threads."""
