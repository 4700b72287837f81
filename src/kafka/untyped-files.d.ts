// These have no types of their own; kafkajs-private.ts gives them theirs.
declare module "kafkajs/src/*";
