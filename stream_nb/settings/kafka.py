"""Settings of the Kafka connection."""

from stream_nb.settings.section import Section


class KafkaSettings(Section):
    pass
