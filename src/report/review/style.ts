/** Blue, grey and orange stay apart for every kind of colour blindness, and on light and dark alike. */
export const REVIEW_STYLE = `
:root { --now: #2f7ed8; --past: #98a2b0; --flag: #e08a00; --line: #8884; print-color-adjust: exact; }
body { max-width: 68rem; }
h2 { font-size: 1.25rem; margin: 2.25rem 0 0.5rem; padding-bottom: 0.25rem; border-bottom: 1px solid var(--line); }
small { font-size: 0.8rem; font-weight: 400; opacity: 0.75; }
dl { display: grid; grid-template-columns: max-content 1fr; gap: 0.25rem 1.25rem; padding: 1rem; border-radius: 6px; background: #8881; }
dt { font-weight: 600; }
dd { margin: 0; }
pre { padding: 0.75rem; background: #8881; white-space: pre-wrap; font-size: 0.85rem; }
summary { cursor: pointer; padding: 0.25rem 0; }
details details { margin-left: 1.25rem; }
aside { margin: 0.75rem 0; padding: 0.25rem 1rem; border-left: 4px solid var(--flag); background: #e08a0014; }
aside.error { border-color: #d33; background: #dd333314; }
aside p, aside ul { margin: 0.35rem 0; }

.scroll { overflow-x: auto; }
table { width: 100%; border-collapse: collapse; font-size: 0.9rem; font-variant-numeric: tabular-nums; }
th, td { padding: 0.25rem 0.6rem; border-bottom: 1px solid var(--line); text-align: left; white-space: nowrap; }
td code { display: block; width: max-content; max-width: 20rem; white-space: pre-wrap; }
.number { text-align: right; }
tr.flagged { background: #e08a0014; }

i, b { position: absolute; }
i { background: var(--now); }
i.past { background: var(--past); }
.flagged i { background: var(--flag); }
b { background: currentColor; }
.bar { position: relative; display: inline-block; width: 7rem; height: 0.7rem; margin-right: 0.5rem; background: #8882; }
.bar i { inset: 0 auto 0 0; width: var(--size); }
.bar b { inset: -2px auto -2px var(--size); width: 2px; }

figure { margin: 1rem 0 1.5rem; break-inside: avoid; }
figcaption { font-weight: 600; }
.panels { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(20rem, 100%), 1fr)); gap: 0.5rem 2rem; }
.narrow { display: grid; grid-template-columns: repeat(auto-fill, minmax(min(20rem, 100%), 1fr)); column-gap: 2.5rem; }
.narrow figcaption small { display: block; }
.narrow .panels { grid-template-columns: none; grid-auto-flow: column; grid-auto-columns: minmax(0, 1fr); gap: 1rem; }
.plot { display: flex; gap: 0.6rem; }
.plot > div { min-width: 0; }
.plot small { display: block; direction: rtl; overflow: hidden; text-align: center; text-overflow: ellipsis; white-space: nowrap; }
.columns { display: flex; height: 6.5rem; border-top: 1px dotted var(--line); border-bottom: 1px solid #888; }
.columns span { position: relative; flex: 1; }
.columns span:hover { background: #8883; }
.columns i { inset: auto 0 0; height: var(--size); }
.columns b { inset: auto 0 var(--size); height: 2px; }
.columns small { position: absolute; inset: 100% 0 auto; }
.sparse { margin-bottom: 1.2rem; }
.sparse i { inset-inline: 15%; }`;
