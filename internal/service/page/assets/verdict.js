// The top of the page: whether anything is wrong, what to do, and the job's figures.

function verdictView(status, brief) {
  const [{tone, headline, detail, remedy, link}, ...others] = problemsOf(status);
  if (brief) {
    return h('a.verdict.brief', {class: tone, id: 'verdict', href: '#/'}, h('.say', h('b', headline), others.length > 0 && h('span.aside', ` and ${count(others.length)} more`)));
  }
  const [shown, more] = fold('problems', others, Math.max(3, others.findLastIndex(other => other.tone === 'bad') + 1));
  return h('section.verdict', {class: tone, id: 'verdict'},
    h('.say', h('h2', link ? h('a', {href: link}, headline) : headline), h('p', detail, remedy && [' ', h('b.remedy', remedy)]),
      h('ul.others', shown.map(other => h('li', {class: other.tone}, h('a', {href: other.link}, h('b', other.headline)), ' ', h('span', other.detail, other.remedy && ` ${other.remedy}`)))), more),
    !status.outage && !isCutOff() && figuresView(status));
}

function figuresView(status) {
  const figure = (href, label, value, tone, spark) => h('a.figure', {href, class: tone}, h('span', label), h('strong', value), spark);
  const {rejects} = status, firing = firingIn(status), unsure = status.alerts.some(isUnsure);
  const exact = n => n < 1e6 ? count(n) : compact(n), atLeast = (n, lacks) => !lacks ? exact(n) : n ? `${exact(n)}+` : '?';
  return h('.figures',
    figure(sectionLink('graph'), 'Records in', perTime(rate(inputKey)) || '–', '', sparkline(inputKey)),
    figure(sectionLink('time'), 'Lag', compact(totalLag(status))),
    figure('#/rejects', 'Rejects', atLeast(rejects.total, rejects.unread || !rejects.asOf), rejectProblem(status)?.tone),
    status.alerts.length ? figure(sectionLink('alerts'), 'Alerts firing', atLeast(firing, unsure), firing ? 'bad' : '') :
      figure(sectionLink('instances'), 'Instances', count(status.instances.length)));
}
