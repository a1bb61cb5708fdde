"""Sources and sinks for stream-nb: files, memory and Kafka."""
