import { CURRENT_KAFKA } from "../support/kafka-jars.ts";
import setUpKafka from "../support/kafka-setup.ts";

export default (project) => setUpKafka(project, [CURRENT_KAFKA]);
