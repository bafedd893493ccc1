// The parts of manifest.json that this example reads. docs/reference/bundle.md describes them all.

export interface Manifest {
  spec: {
    kind: string;
    width: number;
    positions: "absolute" | "relative";
    position_range: number;
    decoder_positions: number | null;
    encoder: { vocabulary: number };
    decoder: { vocabulary: number; recurrent: boolean };
  };
  graphs: { cpu?: { encoder: string; decoder: string } };
  files: Record<string, { size: number; crc32: number }>;
  tokenizer: { definitions: { source: string; target: string }; clean_up_spaces: boolean };
  routes: (Languages & { prefix: string })[];
  language_tokens: {
    languages: { name: string; code: string; token: number }[];
    source_last: boolean;
    target_starts: boolean;
  } | null;
  generation: Generation;
  self_check?: (Languages & {
    text: string;
    source_ids: number[];
    target_ids: number[];
    translation: string;
  })[];
}

export interface Generation {
  start_token: number;
  end_tokens: number[];
  forced_first_token: number | null;
  forced_last_token: number | null;
  banned_sequences: number[][];
  banned_first_tokens: number[];
  min_new_tokens: number;
  no_repeat_ngram_size: number;
  repetition_penalty: number;
  spare_tokens: number;
}

/** A language is null where the model names none. */
export interface Languages {
  source?: string | null;
  target?: string | null;
}

/** What the worker tells the page. */
export type Message =
  | { type: "progress"; loaded: number; total: number }
  | { type: "ready"; manifest: Manifest }
  | { type: "translation"; text: string }
  | { type: "error"; message: string };
