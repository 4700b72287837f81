interface OfTopic {
  readonly topic: string;
  readonly topicId?: string;
}

/** For moves that go on record, so that no driver takes a later topic of the same name for theirs. */
export function withTopicIds<T extends OfTopic>(
  moves: readonly T[],
  { partitions }: { readonly partitions: readonly OfTopic[] },
): T[] {
  const ids = new Map(partitions.map(({ topic, topicId }) => [topic, topicId]));
  return moves.map((move) => ({ ...move, topicId: move.topicId ?? ids.get(move.topic) }));
}

/** Whether the topic has been deleted and made again under its name since `known` was read. */
export function isOfEarlierTopic(known: OfTopic, now: OfTopic | undefined): boolean {
  return known.topicId !== undefined && now?.topicId !== undefined && known.topicId !== now.topicId;
}
