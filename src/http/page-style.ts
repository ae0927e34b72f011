/** The one style sheet. It is inlined, so a page needs no second request and no other origin. */
export const PAGE_STYLE = `
:root {
  color-scheme: light dark;
  --page: #f1f4f8; --glow: #d8e6f5; --card: #fff; --text: #15202e; --muted: #526072; --line: #dde3ea;
  --field: #fff; --field-line: #7d8998; --accent: #0b5cad; --accent-hover: #094a8c; --on-accent: #fff;
  --link: #0b5cad; --good: #17603a; --good-fill: #ecf8f1; --good-line: #b7dfc7;
  --alert: #8f1d1d; --alert-fill: #fdf0ef; --alert-line: #f0c4c0;
}
@media (prefers-color-scheme: dark) {
  :root {
    --page: #0c121a; --glow: #14293f; --card: #151e2a; --text: #e9eef5; --muted: #a2b0c2; --line: #283545;
    --field: #0f1721; --field-line: #66778c; --accent: #74b4f7; --accent-hover: #9ac9fa; --on-accent: #08182a;
    --link: #74b4f7; --good: #a9e5c1; --good-fill: #12291d; --good-line: #27553b;
    --alert: #ffc4bd; --alert-fill: #34191b; --alert-line: #6b2f31;
  }
}
* { box-sizing: border-box; }
[hidden] { display: none !important; }
body {
  margin: 0; min-height: 100vh; min-height: 100dvh; padding: 1rem; display: grid; place-items: center;
  background: radial-gradient(70rem 32rem at 50% -8rem, var(--glow), transparent) no-repeat var(--page);
  color: var(--text); font: 1rem/1.5 system-ui, -apple-system, "Segoe UI", Roboto, sans-serif;
}
main {
  width: 100%; max-width: 26rem; min-width: 0; padding: clamp(1.5rem, 6vw, 2.5rem); overflow-wrap: anywhere;
  background: var(--card); border: 1px solid var(--line); border-radius: 1rem;
  box-shadow: 0 1px 2px rgb(10 20 35 / 6%), 0 16px 40px -12px rgb(10 20 35 / 16%);
}
.brand { display: flex; align-items: center; gap: .7rem; margin: 0 0 1.75rem; font-weight: 600; color: var(--text); }
.mark {
  flex: none; display: grid; place-items: center; width: 2.25rem; height: 2.25rem; border-radius: .6rem;
  background: var(--accent); color: var(--on-accent); font-size: 1.1rem; font-weight: 700;
}
.fault {
  display: block; width: 2.75rem; height: 2.75rem; margin-bottom: 1.25rem; border-radius: .7rem;
  background: var(--alert-fill); fill: none; stroke: var(--alert); stroke-width: 1.75; stroke-linecap: round;
}
h1 { margin: 0; font-size: clamp(1.35rem, 6vw, 1.6rem); line-height: 1.2; letter-spacing: -.02em; text-wrap: balance; }
p { margin: .5rem 0 0; color: var(--muted); }
a { color: var(--link); }
form { margin-top: 1.5rem; }
label { display: block; margin: 1.1rem 0 .35rem; font-size: .9rem; font-weight: 600; }
input, button, .button { width: 100%; min-height: 2.9rem; padding: .6rem .8rem; border-radius: .55rem; font: inherit; }
input { border: 1px solid var(--field-line); background: var(--field); color: inherit; }
input[aria-invalid="true"] { border-color: var(--alert); }
button, .button {
  display: block; text-align: center; text-decoration: none; border: 1px solid transparent; background: var(--accent); color: var(--on-accent);
  font-weight: 600; cursor: pointer;
}
form > button { margin-top: 1.5rem; }
button:hover, .button:hover { background: var(--accent-hover); }
:focus-visible { outline: 2px solid var(--link); outline-offset: 2px; }
input:focus-visible { outline-offset: -1px; box-shadow: 0 0 0 5px var(--glow); }
.alert {
  margin-top: 1.25rem; padding: .7rem .9rem; border: 1px solid var(--alert-line); border-radius: .55rem;
  background: var(--alert-fill); color: var(--alert); font-size: .925rem;
}
.fine { margin-top: 1.5rem; padding-top: 1rem; border-top: 1px solid var(--line); font-size: .8rem; }
.fine code { display: block; margin-top: .15rem; color: var(--text); user-select: all; }
code, dl { font-family: ui-monospace, Menlo, Consolas, monospace; font-size: .8rem; }
dl {
  display: grid; grid-template-columns: fit-content(50%) 1fr; gap: .5rem 1rem; margin: 1.25rem 0 0; padding: .9rem;
  border: 1px solid var(--line); border-radius: .55rem; background: var(--page);
}
dt { color: var(--muted); }
dd { margin: 0; }
.logo { display: block; max-width: min(100%, 14rem); height: 3rem; margin-bottom: 1.75rem; object-fit: scale-down; object-position: left; }
@media (prefers-color-scheme: dark) { .logo { padding: .3rem; border-radius: .55rem; background: #fff; } }
.quiet, .quiet:hover { background: none; color: var(--text); border-color: var(--field-line); }
.quiet:hover { background: var(--page); }
.danger, .danger:hover { background: var(--alert); color: var(--card); border-color: transparent; }
main > .button { margin-top: 1.5rem; }
p > .button { margin-top: 1.25rem; }
.good { border-color: var(--good-line); background: var(--good-fill); color: var(--good); }
.hint { margin-top: .4rem; font-size: .85rem; }
.code { font-size: 1.25rem; letter-spacing: .12em; font-variant-numeric: tabular-nums; }
.check { display: flex; gap: .6rem; align-items: center; margin-bottom: 0; font-weight: 400; }
.check input { flex: none; width: 1.5rem; min-height: 1.5rem; margin: 0; accent-color: var(--accent); }
.or { display: flex; align-items: center; gap: .8rem; font-size: .85rem; }
.or::before, .or::after { content: ""; flex: 1; border-top: 1px solid var(--line); }
.providers > .button { margin-top: .75rem; overflow-wrap: anywhere; }
.providers > .or { margin-top: 1rem; }
[data-passkey]:not([hidden]) + .providers > .or { display: none; }
.or + button { margin-top: 1rem; }
.links { margin: .9rem 0 0; padding: 0; list-style: none; text-align: center; font-size: .925rem; color: var(--muted); }
.links + .links { margin-top: 0; }
.links a { display: inline-block; min-width: 2.75rem; min-height: 2.75rem; padding: .7rem 0; }
form + form, form + form > .quiet, .button + form, .button + form > .quiet { margin-top: .75rem; }
.choice { display: block; margin-top: 1rem; padding: 1rem; border: 1px solid var(--field-line); border-radius: .7rem; text-decoration: none; }
.choice:hover { background: var(--page); }
.choice span { display: block; color: var(--muted); font-size: .9rem; }
.qr { display: block; width: 13rem; height: 13rem; margin: 1.25rem auto; border-radius: .55rem; background: #fff; }
.key { display: block; margin-top: .35rem; color: var(--text); font-size: .95rem; user-select: all; }
.codes {
  display: grid; grid-template-columns: repeat(auto-fit, minmax(9rem, 1fr)); gap: .4rem .5rem; margin: 1.25rem 0 0; padding: .9rem .6rem;
  list-style: none; text-align: center; border: 1px solid var(--line); border-radius: .55rem; background: var(--page);
}
.wide { max-width: 44rem; align-self: start; }
h2 { margin: 2.25rem 0 0; font-size: 1.1rem; letter-spacing: -.01em; }
.rows { margin: .75rem 0 0; padding: 0; list-style: none; border: 1px solid var(--line); border-radius: .7rem; }
.rows li { display: flex; flex-wrap: wrap; align-items: center; gap: .5rem 1rem; padding: .8rem 1rem; }
.rows li + li { border-top: 1px solid var(--line); }
.rows li > div { flex: 1 1 9rem; min-width: 0; }
.rows strong { margin-right: .5rem; }
.rows p { margin: 0; font-size: .9rem; }
.rows form, .rows form > button, .bar form, .bar form > button { margin: 0; }
.rows button, .rows .button, .bar button, .bar .button { width: auto; min-height: 2.25rem; padding: .35rem .85rem; font-size: .9rem; }
@media (max-width: 30rem), (pointer: coarse) {
  .rows button, .rows .button, .bar button, .bar .button { min-height: 2.75rem; padding-block: .65rem; }
}
.bar { display: flex; flex-wrap: wrap; gap: .6rem; margin-top: .75rem; }
.tag {
  display: inline-block; padding: 0 .55rem; border: 1px solid var(--line); border-radius: 1rem;
  background: var(--page); color: var(--muted); font-size: .75rem; font-weight: 500; vertical-align: .1em;
}
`;
