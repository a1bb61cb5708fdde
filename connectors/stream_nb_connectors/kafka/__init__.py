"""Routers and an elected learner on Kafka, exactly once.

clients, python_client, confluent_client    one thin interface on two client libraries
topics, session                             what must exist; connections that fail together
inputs, results, journal, positions         what records mean, and where reading resumes
routing, replica, learning, election        a worker's loops
worker, requests                            the process; what commands and HTTP ask of it
"""
