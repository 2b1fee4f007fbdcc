//! Runs a workload on dbsp, in memory and without a commit: bench-dbsp WORKLOAD BROKERS OUTPUT RECORDS INPUT...

mod queries;

use anyhow::{Context, Result, bail};
use dbsp::Runtime;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use rdkafka::util::Timeout;
use rdkafka::{ClientConfig, Message, Offset, TopicPartitionList};
use std::time::{Duration, Instant};

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

const PARTITIONS: i32 = 12;
const STEP: Duration = Duration::from_secs(1);

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().collect();
    let [_, workload, brokers, output, records, inputs @ ..] = &arguments[..] else {
        bail!("usage: bench-dbsp WORKLOAD BROKERS OUTPUT RECORDS INPUT...");
    };
    let workload = workload.clone();
    let (mut circuit, mut query) = Runtime::init_circuit(1, move |root| queries::build(&workload, root))?;

    let mut settings = ClientConfig::new();
    settings.set("bootstrap.servers", brokers);
    let producer: BaseProducer = settings
        .clone()
        .set("compression.type", "lz4")
        .set("linger.ms", "100")
        .set("queue.buffering.max.messages", "10000000")
        .create()?;
    let consumer: BaseConsumer = settings
        .set("group.id", output)
        .set("enable.auto.commit", "false")
        .set("enable.auto.offset.store", "false")
        .set("fetch.queue.backoff.ms", "10")
        .create()?;
    let mut assignment = TopicPartitionList::new();
    for topic in inputs {
        for partition in 0..PARTITIONS {
            assignment.add_partition_offset(topic, partition, Offset::Beginning)?;
        }
    }
    consumer.assign(&assignment)?;

    let mut left: usize = records.parse()?;
    while left > 0 {
        let began = Instant::now();
        while left > 0 && (left % 1024 != 0 || began.elapsed() < STEP) {
            let Some(message) = consumer.poll(STEP).transpose()? else { continue };
            let input = inputs.iter().position(|topic| topic == message.topic()).context("an unknown topic")?;
            query.inputs[input].push(message.payload().context("a tombstone")?)?;
            left -= 1;
        }
        query.inputs.iter_mut().for_each(|input| input.flush());
        circuit.transaction()?;
        (query.write)(&mut |key, row| {
            let mut record = BaseRecord::<str, str>::to(output);
            (record.key, record.payload) = (key, row);
            producer.send(record).map_err(|(error, _)| error).expect("the queue has room");
        });
        producer.poll(Duration::ZERO);
    }
    producer.flush(Timeout::Never)?;
    std::process::exit(0); // freeing the state is not part of the work
}
