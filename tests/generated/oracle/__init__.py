"""What is right, worked out from the documentation and from a dump of the cluster. Nothing here imports the product."""
