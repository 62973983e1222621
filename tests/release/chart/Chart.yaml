apiVersion: v2
name: sweeper
description: A CronJob that deletes Kubernetes objects whose time is up
type: application
version: 0.1.0
appVersion: 0.1.0
