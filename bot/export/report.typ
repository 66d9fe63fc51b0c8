// This template sets the blocks that report_files.py passes in.
#set page(paper: "a4", margin: 2.2cm, numbering: "1")
#set text(size: 11pt)
#show link: set text(fill: rgb("#1a56a0"))
#show heading: set block(above: 1.4em, below: 0.8em)
#show table.cell.where(y: 0): strong

#let show-runs(runs) = for run in runs {
  let body = if "code" in run.styles { raw(run.text) } else { run.text }
  if "strong" in run.styles { body = strong(body) }
  if "em" in run.styles { body = emph(body) }
  if "s" in run.styles { body = strike(body) }
  if run.url == "" { [#body] } else { link(run.url, body) }
}

#for item in json(bytes(sys.inputs.blocks)) {
  let body = [#show-runs(item.runs)]
  if item.kind == "heading" {
    heading(level: item.level, body)
  } else if item.kind == "table" {
    let rows = item.rows.map(row => row.map(cell => [#show-runs(cell)]))
    table(columns: rows.first().len(), stroke: 0.5pt + gray, table.header(..rows.first()), ..rows.slice(1).flatten())
  } else if item.level == 0 {
    block(body)
  } else {
    grid(columns: (item.level * 1.8em, 1fr), column-gutter: 0.5em, align(end, item.marker), body)
  }
}
