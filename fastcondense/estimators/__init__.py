"""The scikit-learn faces: validate, call a driver, store the result."""
