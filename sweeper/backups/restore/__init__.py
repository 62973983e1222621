"""Creates saved objects again, in an order and a form that the API server accepts."""
