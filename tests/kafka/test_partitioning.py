from hypothesis import given
from hypothesis import strategies as st
from kafka.partitioner import murmur2

from stream_nb_connectors.kafka.partitioning import partitions_of


@given(st.lists(st.binary(max_size=40)), st.integers(1, 1000))
def test_the_kernel_agrees_with_kafka_pythons_partitioner(keys, partitions):
    expected = [(murmur2(key) & 0x7FFFFFFF) % partitions for key in keys]
    assert partitions_of(keys, partitions) == expected
