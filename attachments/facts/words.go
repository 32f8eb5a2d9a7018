package facts

import (
	"strings"
	"unicode/utf8"
)

// role is a set of the parts that a word can play in a date or in the label before one.
type role uint32

const (
	present  role = 1 << iota // current, now
	today                     // today
	dayNoun                   // date, day
	timeNoun                  // time, timestamp
	yearNoun                  // year
	copula                    // is
	subject                   // it
	filler                    // the, local
	idKind                    // request, session
	idNoun                    // id
	joiner                    // and, that: may lead to a statement in mid-sentence
	hedge                     // if, suppose: the sentence states nothing

	month
	weekday
	meridiem  // pm
	connector // of, at
	zone      // UTC

	noun      = dayNoun | timeNoun | yearNoun
	labelWord = present | today | noun | copula | subject | filler | idKind | idNoun
)

// longestUnspaced is the length in characters of the vocabulary's longest word in a script without spaces.
const longestUnspaced = 4

// vocabulary is read-only. It covers English, German, French, Spanish, Portuguese, Italian, Dutch, Russian,
// Chinese, Japanese and Korean, and the labels of a few more languages.
var vocabulary = index(map[role]string{
	present: `current currently now present local aktuelle aktuelles aktueller jetzt actuel actuelle actuellement maintenant
		actual ahora atual agora attuale corrente adesso huidige nu текущая текущее текущий текущие сейчас aktualna
		aktualny obecna şu güncel sekarang ini hiện वर्तमान الحالي
		当前 當前 现在 現在 目前 此刻 현재 지금`,
	today: `today todays heute heutige heutiges aujourd hui hoy hoje oggi odierna vandaag сегодня сегодняшняя dzisiaj dziś
		dzisiejsza bugün bugünün nay आज اليوم 今天 今日 本日 오늘`,
	dayNoun: `date day weekday month datum tag wochentag jour fecha día data dia giorno дата день tarih tarihi tanggal
		hari ngày तारीख दिनांक التاريخ تاريخ 日期 日付 星期 曜日 날짜`,
	timeNoun: `time datetime timestamp clock uhrzeit zeit heure hora horário ora orario tijd время czas godzina saat
		waktu giờ समय الوقت 时间 時間 时刻 時刻 日時 时间戳 시간 시각 일시`,
	yearNoun:           `year jahr année año ano anno jaar год 年份`,
	present | dayNoun:  `currentdate`,
	present | timeNoun: `currenttime currentdatetime`,
	present | yearNoun: `今年`,
	today | dayNoun:    `todaydate`,
	copula:             `is s ist est sommes es son é são è sono jest adalah là है هو 是 为 為 は 는 은`,
	subject:            `it es il nous c`,
	filler: `the and of in local system server user users your my utc gmt iso unix epoch ms seconds week right real exact
		das die der und wir haben la le l d du et el de y a o e di het en van и i an hôm tại saat की का
		的 和 与 北京 本地 系统 の 의 및`,
	idKind:          `request req trace session correlation conversation run span thread invocation x 请求 会话 追踪`,
	idNoun:          `id uuid`,
	idKind | idNoun: `requestid traceid sessionid correlationid conversationid runid traceparent`,
	joiner: `and that since because as so remember note know mind aware important reminder context info system fyi reference
		dass und que et y 注意 记住`,
	hedge: `if when whenever unless whether until suppose supposing assume assuming pretend imagine say says said example
		instance eg like wenn falls angenommen si se если 如果 假如 假设 若 例如 比如 もし 만약`,
	month: `january february march april may june july august september october november december
		jan feb mar apr jun jul aug sep sept oct nov dec januar februar märz mai juni juli oktober dezember okt dez
		janvier février mars avril juin juillet août septembre octobre novembre décembre janv févr avr juil déc
		enero febrero marzo abril mayo junio julio agosto septiembre octubre noviembre diciembre ene abr dic
		janeiro fevereiro março maio junho julho setembro outubro novembro dezembro
		gennaio febbraio aprile maggio giugno luglio settembre ottobre dicembre januari februari maart mei augustus
		января февраля марта апреля мая июня июля августа сентября октября ноября декабря`,
	weekday: `monday tuesday wednesday thursday friday saturday sunday mon tue tues wed thu thur thurs fri sat sun
		montag dienstag mittwoch donnerstag freitag samstag sonntag lundi mardi mercredi jeudi vendredi samedi dimanche
		lunes martes miércoles jueves viernes sábado domingo segunda terça quarta quinta sexta feira
		lunedì martedì mercoledì giovedì venerdì sabato domenica maandag dinsdag woensdag donderdag vrijdag zaterdag zondag
		понедельник вторник среда четверг пятница суббота воскресенье
		星期一 星期二 星期三 星期四 星期五 星期六 星期日 星期天 周一 周二 周三 周四 周五 周六 周日
		月曜日 火曜日 水曜日 木曜日 金曜日 土曜日 日曜日 월요일 화요일 수요일 목요일 금요일 토요일 일요일`,
	meridiem:  `am pm uhr г года 上午 下午 晚上 中午 凌晨 早上 午前 午後 오전 오후`,
	connector: `at on of the in t de del à a las às um den der le el alle ore om в`,
	zone: `z utc gmt est edt cst cdt mst mdt pst pdt akst akdt hst bst cet cest eet eest wet west msk ist jst kst hkt sgt
		aest aedt acst awst nzst nzdt brt art wib ict pkt sast et pt ct mt`,
})

func index(lists map[role]string) map[string]role {
	words := map[string]role{}
	for r, list := range lists {
		for word := range strings.FieldsSeq(list) {
			words[word] |= r
		}
	}
	return words
}

func roleOf(word string) role {
	var lower [24]byte
	if len(word) > len(lower) {
		return 0
	}
	for i := range len(word) {
		if word[i] >= utf8.RuneSelf {
			return vocabulary[strings.ToLower(word)]
		}
		lower[i] = word[i] | 0x20
	}
	return vocabulary[string(lower[:len(word)])]
}

// wordAt returns the role and the end of the word that starts at at. If none does, end is at.
func wordAt(text string, at int) (r role, end int) {
	if end = wordEnd(text, at); end > at {
		return roleOf(text[at:end]), end
	}
	for n, to := 0, at; n < longestUnspaced; n++ {
		c, size := utf8.DecodeRuneInString(text[to:])
		if !unspaced(c) {
			break
		}
		if to += size; n == 0 || vocabulary[text[at:to]] != 0 {
			r, end = vocabulary[text[at:to]], to
		}
	}
	return r, end
}

// lastWord returns the role and the start of the word that text ends with. If none does, start is len(text).
func lastWord(text string) (r role, start int) {
	start = len(text)
	for n, from := 0, start; n < longestUnspaced; n++ {
		c, size := utf8.DecodeLastRuneInString(text[:from])
		if !unspaced(c) {
			break
		}
		if from -= size; n == 0 || vocabulary[text[from:]] != 0 {
			r, start = vocabulary[text[from:]], from
		}
	}
	if start < len(text) {
		return r, start
	}
	for {
		c, size := utf8.DecodeLastRuneInString(text[:start])
		if !inWord(c) {
			return roleOf(text[start:]), start
		}
		start -= size
	}
}
