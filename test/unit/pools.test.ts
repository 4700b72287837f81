import { describe, expect, test } from "vitest";
import { propose } from "../../src/operations/lifecycle/propose.ts";
import { reportBalance } from "../../src/operations/read/balance-report.ts";
import { range } from "../support/random.ts";
import { refusalsOf, removing, snapshotOf } from "../support/snapshots.ts";

const FAST = { pools: { fast: [1, 2, 3] }, topics: [{ match: "hot", pool: "fast" }] };

/** The topic hot is on brokers 1 to 3, and the topic other on 4 to 6. */
const cluster = (sixth = {}, placement = FAST, brokers = 6) =>
  snapshotOf(
    range(brokers, 1).map((id) => ({ id, ...(id === 6 && sixth) })),
    [
      { topic: "hot", replicas: [1, 2, 3] },
      { topic: "other", replicas: [4, 5, 6] },
    ],
    { placement },
  );
const proposal = (snapshot, planning) => propose({ snapshot, warnings: [] }, { planning });
const codesOf = (findings) => findings.map(({ code }) => code);

describe("the pool default binds as a named one does", () => {
  test("when one of its brokers is to be removed", () => {
    expect(codesOf(refusalsOf(() => proposal(cluster(), removing([6]))))).toEqual(["POOL_TOO_SMALL"]);
  });

  test("but holds up no repair of a dead one", () => {
    const { summary, warnings } = proposal(cluster({ live: false }), removing([6]));
    expect(summary.moves).toMatchObject([{ topic: "other" }]);
    expect(codesOf(warnings)).toContain("LEAVES_POOL");
  });

  test.each([{ live: false }, { excluded: true }])("while one is %o", (sixth) => {
    const { brokers, placement } = cluster(sixth);
    const snapshot = snapshotOf([...brokers], [{ topic: "other", replicas: [1, 4, 5] }], { placement });
    const { warnings } = reportBalance({ snapshot, warnings: [] }, { planning: removing([]) });
    expect(codesOf(warnings)).toContain("OUTSIDE_POOL");
  });
});

describe("a replacement from another named pool", () => {
  const placement = { ...FAST, pools: { fast: [1, 2, 3, 7] } };
  const replace = (sixth, id: number) =>
    proposal(cluster(sixth, placement, 8), removing([6], { replacements: { 6: id } }));

  test("is refused, and one from no pool is not", () => {
    expect(refusalsOf(() => replace({}, 7))).toMatchObject([
      { code: "CANNOT_REPLACE", message: expect.stringContaining("in pool fast, and broker 6 in pool default") },
    ]);
    expect(codesOf(replace({}, 8).warnings)).not.toContain("REPLACEMENT_CHANGES_POOL");
  });

  test.each([{ live: false }, { replacedBy: 7 }])("only warns where the old broker is %o", (sixth) => {
    const { summary, warnings } = replace(sixth, 7);
    expect(summary.moves).toMatchObject([{ replicas: [4, 5, 7] }]);
    expect(warnings).toContainEqual(
      expect.objectContaining({ details: ["broker 7 goes from pool fast to pool default"] }),
    );
  });
});

test("findings that no rebalance mends name the topics without a pool", () => {
  const snapshot = snapshotOf(
    range(4, 1).map((id) => ({ id, rack: "ab"[id % 2], diskBytes: 1000 })),
    [{ topic: "free", replicas: [1, 3], sizeBytes: 900 }],
    { placement: { pools: { one: [1, 2], two: [3, 4] }, topics: [] } },
  );
  const { warnings } = proposal(snapshot, removing([], { rebalance: { quick: true } }));
  const named = warnings.filter(({ details }) => details?.[0]?.startsWith("no rebalance moves free"));
  expect(codesOf(named)).toEqual(["RACKS_UNREPAIRED", "BROKERS_FULL"]);
});
