"""The default curve for one column: local fits of many sizes, averaged under a chosen noise."""
