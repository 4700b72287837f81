import { sum } from "../../model/collections.ts";

/** One volume of a broker, as the search sees it. */
export interface VolumeLoad {
  /** What its replicas take up once the plan has run. */
  bytes: number;
  /** What may yet be copied onto it, where room that other moves free must not be counted on. */
  receivableBytes: number;
  readonly largestBytes: number;
  readonly limitBytes: number;
  readonly open: boolean;
  share: number;
  low: number;
  high: number;
}

/** A replica to place. An incoming one has no origin: it is copied anyway, so every volume costs the same. */
export interface DirReplica {
  readonly sizeBytes: number;
  readonly origin?: VolumeLoad;
  at?: VolumeLoad;
}

export interface MoveBudget {
  bytes: number;
  moves: number;
  /** Set once it has stood in the way of a useful move. */
  ranOut?: boolean;
}

/** A move that enters no band must bring the volumes a byte nearer to theirs for every ten bytes that it copies. */
const LEAST_GAIN_PER_BYTE = 0.1;
/** A byte past `disk.max.load` is worth any copying. */
const PAST_LIMIT_WEIGHT = 1e6;
/** Trying every pair is quadratic, and among more replicas than this there are small ones that do as well. */
const MOST_REPLICAS_TO_SWAP = 150;
const SLACK_BYTES = 0.5;

/** How far a volume with so many bytes is from where it should be. */
function excessOf({ low, high, limitBytes }: VolumeLoad, bytes: number): number {
  return Math.max(0, bytes - high, low - bytes) + PAST_LIMIT_WEIGHT * Math.max(0, bytes - limitBytes);
}

function costOf({ origin, sizeBytes }: DirReplica, at: VolumeLoad | undefined): number {
  return origin && at !== origin ? sizeBytes : 0;
}

function incomingFirst(replicas: readonly DirReplica[]): DirReplica[] {
  return [...replicas.filter(({ origin }) => !origin), ...replicas.filter(({ origin }) => origin)];
}

/** Balances one broker's volumes. It stops where no move or swap is worth its bytes, so a second run moves nothing. */
export class LogDirBalancer {
  constructor(
    readonly volumes: readonly VolumeLoad[],
    /** Largest first. */
    readonly replicas: readonly DirReplica[],
    readonly budget: MoveBudget,
  ) {}

  get excess(): number {
    return sum(this.volumes, (volume) => excessOf(volume, volume.bytes));
  }

  get isBalanced(): boolean {
    return this.excess < SLACK_BYTES;
  }

  /** Puts each incoming replica on the volume that is furthest below its share. Returns those that fit nowhere. */
  placeIncoming(): DirReplica[] {
    return this.replicas.filter((replica) => {
      if (replica.at) return false;
      const fitting = this.volumes.filter((volume) => this.fits(replica, volume));
      const [emptiest] = fitting.sort((a, b) => a.bytes - a.share - (b.bytes - b.share));
      if (emptiest) this.move(replica, emptiest);
      return !emptiest;
    });
  }

  balance(): void {
    // Bytes that leave a volume above its band for one below count twice, so they go first.
    this.moveWhereWanted((from, to) => Math.min(from.bytes - from.high, to.low - to.bytes));
    this.moveWhereWanted((from, to) =>
      Math.min(Math.max(from.bytes - from.high, to.low - to.bytes), from.bytes - from.low, to.high - to.bytes),
    );
    while (!this.isBalanced && (this.makeBestMove() || this.makeBestSwap()));
    if (this.isBalanced) this.takeBackNeedless();
  }

  move(replica: DirReplica, to: VolumeLoad | undefined): void {
    for (const [volume, sign] of [[replica.at, -1] as const, [to, 1] as const]) {
      if (!volume) continue;
      volume.bytes += sign * replica.sizeBytes;
      if (volume === replica.origin) continue;
      volume.receivableBytes -= sign * replica.sizeBytes;
      if (!replica.origin) continue;
      this.budget.bytes -= sign * replica.sizeBytes;
      this.budget.moves -= sign;
    }
    replica.at = to;
  }

  /** `leaving` is a replica that goes the other way. */
  fits({ origin, sizeBytes }: DirReplica, to: VolumeLoad, leaving?: DirReplica): boolean {
    if (sizeBytes === 0) return to.open;
    if (to.bytes + sizeBytes - (leaving?.sizeBytes ?? 0) > to.limitBytes) return false;
    const freedBytes = leaving && leaving.origin !== to ? leaving.sizeBytes : 0;
    return to === origin || (to.open && sizeBytes <= Math.min(to.largestBytes, to.receivableBytes + freedBytes));
  }

  private affords(...replicas: DirReplica[]): boolean {
    const paying = replicas.filter(({ origin, at }) => at === origin);
    const affords =
      sum(paying, ({ sizeBytes }) => sizeBytes) <= this.budget.bytes && paying.length <= this.budget.moves;
    this.budget.ranOut ||= !affords;
    return affords;
  }

  /** Moves whole replicas of which every byte helps: first those that are copied anyway, then the largest. */
  private moveWhereWanted(wantedBytes: (from: VolumeLoad, to: VolumeLoad) => number): void {
    for (const replica of incomingFirst(this.replicas)) {
      const { at, sizeBytes } = replica;
      if (!at || sizeBytes === 0) continue;
      const to = this.volumes.find((to) => to !== at && sizeBytes <= wantedBytes(at, to) && this.fits(replica, to));
      if (to && this.affords(replica)) this.move(replica, to);
    }
  }

  private makeBestMove(): boolean {
    let best: { replica: DirReplica; to: VolumeLoad; gainPerByte: number } | undefined;
    for (const replica of this.replicas) {
      for (const to of this.volumes) {
        if (!replica.at || to === replica.at) continue;
        const cost = costOf(replica, to) - costOf(replica, replica.at);
        const gainPerByte = gainPerByteOf(replica.at, to, replica.sizeBytes, cost);
        if (gainPerByte > (best?.gainPerByte ?? 0) && this.fits(replica, to) && this.affords(replica))
          best = { replica, to, gainPerByte };
      }
    }
    if (best) this.move(best.replica, best.to);
    return best !== undefined;
  }

  private makeBestSwap(): boolean {
    if (this.replicas.length > MOST_REPLICAS_TO_SWAP) return false;
    let best: { large: DirReplica; small: DirReplica; gainPerByte: number } | undefined;
    for (const [index, large] of this.replicas.entries()) {
      for (const small of this.replicas.slice(index + 1)) {
        const [from, to] = [large.at, small.at];
        if (!from || !to || from === to) continue;
        const cost = costOf(large, to) - costOf(large, from) + costOf(small, from) - costOf(small, to);
        const gainPerByte = gainPerByteOf(from, to, large.sizeBytes - small.sizeBytes, cost);
        if (gainPerByte <= (best?.gainPerByte ?? 0) || !this.fits(large, to, small) || !this.fits(small, from, large))
          continue;
        if (this.affords(large, small)) best = { large, small, gainPerByte };
      }
    }
    if (!best) return false;
    const from = best.large.at;
    this.move(best.large, best.small.at);
    this.move(best.small, from);
    return true;
  }

  private takeBackNeedless(): void {
    for (const replica of this.replicas) {
      const { origin, at, sizeBytes } = replica;
      if (origin && at && at !== origin && at.bytes - sizeBytes >= at.low && origin.bytes + sizeBytes <= origin.high)
        this.move(replica, origin);
    }
  }
}

/** The gain of moving so many bytes for each byte copied, or 0 if that is too little and enters no band. */
function gainPerByteOf(from: VolumeLoad, to: VolumeLoad, bytes: number, costBytes: number): number {
  const [fromAfter, toAfter] = [excessOf(from, from.bytes - bytes), excessOf(to, to.bytes + bytes)];
  const [fromGain, toGain] = [excessOf(from, from.bytes) - fromAfter, excessOf(to, to.bytes) - toAfter];
  const entersBand = (fromGain > 0 && fromAfter === 0 && toGain >= 0) || (toGain > 0 && toAfter === 0 && fromGain >= 0);
  const leastGain = Math.max(SLACK_BYTES, entersBand ? 0 : LEAST_GAIN_PER_BYTE * costBytes);
  return fromGain + toGain >= leastGain ? (fromGain + toGain) / Math.max(1, costBytes) : 0;
}

const MOST_REPLICAS = 20;
const MOST_MOVED_REPLICAS = 8;
const MOST_STEPS = 20_000;
/** Among more, the greedy moves waste next to nothing. */
const MOST_REPLICAS_TO_TRIM = 500;

/**
 * Looks for a cheaper way to balance the volumes, by branch and bound over a few replicas. Returns a lower bound on the
 * bytes to copy, which is exact where the search has covered everything.
 */
export function trimToLeast(balancer: LogDirBalancer): number {
  const spentBytes = (replicas: readonly DirReplica[]): number =>
    sum(replicas, (replica) => costOf(replica, replica.at));
  const sized = balancer.replicas.filter(({ sizeBytes }) => sizeBytes > 0);
  if (balancer.isBalanced && spentBytes(sized) === 0) return 0;
  // Only an exhaustive search may enter the bands here, or a second plan could find a way that the first missed.
  const isExhaustive = 2 * balancer.volumes.length ** sized.length <= MOST_STEPS && sized.length <= MOST_REPLICAS;
  if (sized.length > MOST_REPLICAS_TO_TRIM) return boundOf(balancer);
  if ((!balancer.isBalanced && !isExhaustive) || Number.isFinite(balancer.budget.moves)) return boundOf(balancer);

  const spareBytes = balancer.isBalanced ? 0 : balancer.budget.bytes;
  const chosen = sized.length <= MOST_REPLICAS ? sized : sampleOf(sized);
  const replicas = incomingFirst(chosen);
  let best = { bytes: spentBytes(replicas) + spareBytes, places: replicas.map(({ at }) => at) };
  let steps = 0;
  for (const replica of replicas) balancer.move(replica, replica.origin);

  const search = (depth: number, bytes: number, restBytes: number, incomingBytes: number): void => {
    const needBytes = Math.max(aboveBands(balancer.volumes), belowBands(balancer.volumes) - incomingBytes);
    if (steps++ > MOST_STEPS || bytes + needBytes >= best.bytes || needBytes > restBytes) return;
    const replica = replicas[depth];
    if (incomingBytes === 0 && balancer.isBalanced) best = { bytes, places: replicas.map(({ at }) => at) };
    else if (replica) {
      const { origin, sizeBytes } = replica;
      const next = (at: VolumeLoad): void =>
        search(depth + 1, bytes + costOf(replica, at), restBytes - sizeBytes, incomingBytes - (origin ? 0 : sizeBytes));
      if (origin) next(origin);
      for (const to of balancer.volumes) {
        if (to === origin || !to.open || sizeBytes > Math.min(to.receivableBytes, to.largestBytes)) continue;
        balancer.move(replica, to);
        next(to);
        balancer.move(replica, origin);
      }
    }
  };
  const bytesOf = (some: readonly DirReplica[]): number => sum(some, ({ sizeBytes }) => sizeBytes);
  search(0, 0, bytesOf(replicas), bytesOf(replicas.filter(({ origin }) => !origin)));
  for (const [index, replica] of replicas.entries()) balancer.move(replica, best.places[index]);
  return chosen === sized && steps <= MOST_STEPS && balancer.isBalanced ? best.bytes : boundOf(balancer);
}

/** The smallest moved replicas, and an even sample of those on the same volumes that could move instead. */
function sampleOf(replicas: readonly DirReplica[]): DirReplica[] {
  const moved = replicas.filter((replica) => costOf(replica, replica.at) > 0).slice(-MOST_MOVED_REPLICAS);
  const movedBytes = sum(moved, ({ sizeBytes }) => sizeBytes);
  const staying = replicas.filter(
    ({ origin, at, sizeBytes }) =>
      at === origin && sizeBytes < movedBytes && moved.some((replica) => replica.origin === origin),
  );
  const stride = Math.ceil(staying.length / (MOST_REPLICAS - moved.length));
  return [...moved, ...staying.filter((_, index) => index % stride === 0)].sort((a, b) => b.sizeBytes - a.sizeBytes);
}

/** What must leave the volumes that were too full, or reach those that were too empty, to come as near as this. */
function boundOf({ volumes, replicas }: LogDirBalancer): number {
  const asFound = volumes.map((volume) => ({
    low: Math.min(volume.low, volume.bytes),
    high: Math.max(volume.high, volume.bytes),
    bytes:
      volume.bytes +
      sum(replicas, ({ origin, at, sizeBytes }) =>
        origin ? sizeBytes * (Number(origin === volume) - Number(at === volume)) : 0,
      ),
  }));
  return Math.floor(Math.max(aboveBands(asFound), belowBands(asFound)));
}

function aboveBands(volumes: readonly Pick<VolumeLoad, "bytes" | "high">[]): number {
  return sum(volumes, ({ bytes, high }) => Math.max(0, bytes - high));
}

function belowBands(volumes: readonly Pick<VolumeLoad, "bytes" | "low">[]): number {
  return sum(volumes, ({ bytes, low }) => Math.max(0, low - bytes));
}
