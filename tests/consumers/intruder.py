"""Does all that it can to the topic and the group NAME, writes the file `done`, and exits.

python3 intruder.py BROKERS NAME [classic|consumer]

With a group protocol, it only reads that topic in that group, for ever.
"""

import sys

from confluent_kafka import Consumer, Producer, TopicPartition
from confluent_kafka.admin import AdminClient, ConfigResource, NewPartitions, NewTopic

brokers, name, *protocol = sys.argv[1:]
common = {"bootstrap.servers": brokers}
admin = AdminClient(common)

if protocol:
    consumer = Consumer({**common, "group.id": name, "group.protocol": protocol[0]})
    consumer.subscribe([name])
    while True:
        consumer.poll(1)


def wait(futures):
    for future in futures.values():
        future.result()


assert name not in admin.list_topics(timeout=30).topics
assert name not in [group.group_id for group in admin.list_consumer_groups().result().valid]
wait(admin.create_topics([NewTopic(f"{name}-made", 1, 3)]))
producer = Producer({**common, "transactional.id": name})
producer.init_transactions()
producer.begin_transaction()
for topic in name, f"{name}-missing":
    producer.produce(topic, "made up", partition=0)
producer.commit_transaction()
wait(admin.delete_records([TopicPartition(name, 0, 1)]))
wait(admin.create_partitions([NewPartitions(name, 9)]))
wait(admin.alter_configs([ConfigResource("topic", name, {"flush.ms": "1"})]))
consumer = Consumer({**common, "group.id": name})
consumer.commit(offsets=[TopicPartition(name, 0, 1)], asynchronous=False)
wait(admin.delete_consumer_groups([name]))
wait(admin.delete_topics([name]))
open("done", "w").close()
