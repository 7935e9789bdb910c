"""The least-squares family: closed form, ridge, polynomials and gradient descent."""
