/**
 * For `promtool test rules`. Series are in its notation, with a sample each minute, and come from both services unless
 * they name an instance. `firing` has every alert at that time.
 */
interface AlertCase {
  name: string;
  series: Record<string, string>;
  firing: Record<string, string[]>;
}

const [A, B] = ["a", "b"].map((name) => `instance="${name}",pod="${name}"`);
const ONE = 'broker="1"';
const LEADING = { [`leader{${A}}`]: "1x600", [`leader{${B}}`]: "0x600", dry_run: "0x600" };

const CASES: AlertCase[] = [
  {
    name: "a healthy cluster",
    series: {
      ...{ offline_partitions: "0x60", under_min_isr_partitions: "0x60", under_replicated_partitions: "0x60" },
      [`broker_up{${ONE},rack="a"}`]: "1x60",
      'status{status="ERROR"}': "0x60",
      'findings{code="UNEVEN_LOAD"}': "1x60",
      last_check_timestamp_seconds: "0+60x60",
    },
    firing: { "1h": [] },
  },
  {
    name: "partitions in trouble, and a blip that is not",
    series: {
      offline_partitions: "0 4 0 0 0 3x5 0x30",
      under_min_isr_partitions: "0x4 3x5 0x30",
      under_replicated_partitions: "0x4 9x30",
    },
    firing: {
      "2m": [],
      "8m": ["KafkaPartitionsOffline", "KafkaPartitionsUnderMinIsr"],
      "15m": [],
      "21m": ["KafkaPartitionsUnderReplicated"],
    },
  },
  {
    name: "a broker that is down, whose rack only one service knows",
    series: { [`broker_up{${A},${ONE},rack="a"}`]: "0x10", [`broker_up{${B},${ONE}}`]: "0x10" },
    firing: { "4m": [], "6m": [`KafkaBrokerDown ${ONE}`] },
  },
  {
    name: "a broker in maintenance that is due back after an hour",
    series: {
      [`broker_up{${ONE},rack="a"}`]: "0x80 1x400",
      [`broker_demoted{${ONE}}`]: "1x480",
      [`broker_due_back_timestamp_seconds{${ONE}}`]: "3600x480",
    },
    firing: { "59m": [], "70m": [`KafkaBrokerDown ${ONE}`], "390m": [], "430m": [`KafkaBrokerStillDemoted ${ONE}`] },
  },
  {
    name: "a demotion with no time stated",
    series: { [`broker_up{${ONE},rack="a"}`]: "0x400", [`broker_demoted{${ONE}}`]: "1x400" },
    firing: { "5h": [], "361m": [`KafkaBrokerStillDemoted ${ONE}`] },
  },
  {
    name: "displaced leaders",
    series: { [`broker_displaced_leaders{${ONE}}`]: "5x40" },
    firing: { "10m": [], "31m": [`KafkaLeadersDisplaced ${ONE}`] },
  },
  {
    name: "one service goes, and then the other",
    series: { [`leader{${A}}`]: "1x9 stale", [`leader{${B}}`]: "0x10 1x19 stale" },
    firing: { "25m": [], "40m": ["KafkaBalancerMissing"] },
  },
  { name: "no leader", series: { [`leader{${A}}`]: "0x20" }, firing: { "5m": [], "11m": ["KafkaBalancerNoLeader"] } },
  { name: "a dry run never leads", series: { [`leader{${A}}`]: "0x20", dry_run: "1x20" }, firing: { "15m": [] } },
  {
    name: "one service cannot reach Kafka, and the other hangs",
    series: {
      [`status{${A},status="ERROR"}`]: "1x30",
      [`status{${B},status="ERROR"}`]: "0x30",
      [`last_check_timestamp_seconds{${A}}`]: "0x30",
      [`last_check_timestamp_seconds{${B}}`]: "0x30",
    },
    firing: {
      "6m": [`KafkaBalancerError instance="a"`],
      "20m": [`KafkaBalancerError instance="a"`, `KafkaBalancerStalled instance="b"`],
    },
  },
  {
    name: "a rack is down",
    series: { 'findings{code="RACK_DOWN"}': "1x20" },
    firing: { "5m": [], "11m": ["KafkaBalancerNeedsAttention"] },
  },
  {
    name: "a failed removal",
    series: { 'last_task_failed{kind="remove"}': "0x9 1x100" },
    firing: { "5m": [], "11m": ["KafkaOperationFailed"], "80m": [] },
  },
  {
    name: "an operation that copies, sticks, and is paused",
    series: {
      operation_copied_bytes: "0+100x40 4000x80",
      operation_moved_partitions: "0x120",
      operation_paused: "0x80 1x40",
    },
    firing: { "60m": [], "75m": ["KafkaOperationStuck"], "110m": [] },
  },
];

export const ALERT_CASES: AlertCase[] = [
  ...CASES.map(({ series, ...rest }) => ({
    ...rest,
    series: { ...LEADING, ...series },
  })),
  { name: "never scraped", series: {}, firing: { "6m": ["KafkaBalancerMissing"] } },
];
