# A till writes a whole basket as one text. Lua takes it apart, into a row for each line.
name: lua-basket

sources:
  baskets:
    fields: {id: int, basket: string}

streams:
  lines:
    from: baskets
    steps:
      - script:
          fields: {id: int, item: string, count: int, cents: int}
          code: |
            local lines = {}
            for part in row.basket:gmatch("[^;]+") do
              local count, item, price = part:match("^%s*(%d+)x(%a+)@(%d+)$")
              assert(count, "cannot read " .. part)
              lines[#lines + 1] = {id = row.id, item = item:lower(), count = tonumber(count), cents = count * price}
            end
            return lines
    to: basket-lines

reports:
  by_item:
    from: lines
    by: [item]
    columns: {sold: sum(count), takings: sum(cents)}
