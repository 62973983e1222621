apiVersion: v2
name: preview
description: A stand-in for the application in a preview environment
version: 1.0.0
